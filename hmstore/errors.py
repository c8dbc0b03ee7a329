"""The errors that a user can act on. Each message names the cause and the fix."""


class HmstoreError(Exception):
    """The base of them all; the command line prints these without a traceback."""


class InputError(HmstoreError, ValueError):
    """A file, a table or an argument cannot be used."""


class ArgumentError(InputError, TypeError):
    """An argument is missing, unknown or of the wrong type."""


class UnknownNameError(InputError, KeyError):
    """No such variable, session or label."""

    __str__ = Exception.__str__


class NotEnoughDataError(HmstoreError, ValueError):
    """The data do not allow this analysis; `hmstore run` skips it and says why."""


class StoreError(HmstoreError):
    """A store cannot be opened, read or written."""


class StaleError(StoreError):
    """A derived variable is older than its inputs."""
