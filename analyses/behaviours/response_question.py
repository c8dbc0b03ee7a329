"""What `responses` is asked: which events, whose, and who answers them with what."""

import math
import numbers
from dataclasses import dataclass
from typing import Self

import xarray as xr

from hmstore import ops, phrases, schema
from hmstore.analyses import wording
from hmstore.analyses.behaviours.response_courses import EventWindow, SignalWindow
from hmstore.analyses.speed import magnitude
from hmstore.errors import InputError, UnknownNameError
from hmstore.store import Store

_SPEEDS = {"motion": "head speed", "pose": "speed of head rotation"}


@dataclass(frozen=True)
class Label:
    """A kind of event, by the name that it was asked for."""

    name: str
    #: The variable that holds the events, if they are detected and not coded.
    variable: str | None

    @classmethod
    def of(cls, store: Store, name: str) -> Self:
        if not isinstance(name, str):
            raise InputError(f'Name one kind of event, such as "nod", and not {name!r}.')
        found = {f"{held}.{label}": held for held, labels in store.detected.items() for label in labels}
        if name not in found and name in store.coded:
            return cls(name, None)
        try:
            return cls(name, found.get(str(store.event_mask(name).name)))
        except UnknownNameError as error:
            if schema.POSE.name in store and schema.GESTURES.name not in store:
                raise UnknownNameError(
                    f"{error} hm.derive(store) adds nods, shakes, tilts and blinks."
                ) from None
            raise

    @property
    def origin(self) -> str:
        return f"as detected in `{self.variable}`" if self.variable else "as coded"


@dataclass(frozen=True)
class Signal:
    """A per-frame variable, taken as one value per frame."""

    name: str
    channel: str | None
    #: What a sentence calls it, and its unit.
    words: str
    unit: str

    @classmethod
    def of(cls, store: Store, name: str, channel: str | None) -> Self:
        array = store[name]
        if array.dims[:3] != (*schema.PERSON, "frame") or array.dtype.kind != "f":
            raise InputError(
                f"`{name}` is not a measure of each person in each frame. Choose a `signal` such as "
                '"motion" or, if the response is an event, give its label as `response`.'
            )
        parts, unit = schema.channels(array), array.attrs.get("units")
        labels = list(map(str, array[parts[0]].values)) if len(parts) == 1 else []
        choices = f"Choose from {', '.join(labels)}." if labels else "Leave `channel` out."
        if channel is not None and channel not in labels:
            raise UnknownNameError(f"`{name}` has no channel {channel!r}. {choices}")
        if channel is not None:
            return cls(name, channel, f"{channel} of {wording.signal_name(name)}", wording.unit(unit))
        if not parts or parts == ["rater"]:
            return cls(
                name, None, ("mean of " if parts else "") + wording.signal_name(name), wording.unit(unit)
            )
        if not set(parts) <= schema.LABELS.keys():
            raise InputError(f"`{name}` has several values per frame, so name one as `channel`. {choices}")
        return cls(
            name, None, _SPEEDS.get(name, f"speed of `{name}`"), wording.unit(ops.dynamics_units(array)[1])
        )

    def series(self, array: xr.DataArray) -> xr.DataArray:
        """On (session, spouse, frame). An angle of `pose` is about the head's own axes."""
        parts = schema.channels(array)
        if self.channel is not None:
            place = list(map(str, array[parts[0]].values)).index(self.channel)
            return ops.as_series(array).isel({parts[0]: place})
        return array.mean("rater") if parts == ["rater"] else magnitude(array)


@dataclass(frozen=True)
class Question:
    event: Label
    #: Whose events count, and who answers. With None, that is anyone, and their partners.
    by: str | None
    spouse: str | None
    response: Signal | Label
    window: SignalWindow | EventWindow

    def answers(self, responder: str, actor: str, *, alone: bool) -> bool:
        """Whether this person is watched after that one's events. A blank `actor` is everyone.

        People answer their own events unasked only if all who answer are `alone`.
        """
        if actor == "":
            return True
        if self.by is not None:
            return actor == self.by
        return actor != responder or alone

    def responders(self, store: Store) -> list[str]:
        if self.spouse is not None:
            return [self.spouse]
        return [role for role in store.spouses if role != self.by] or store.spouses

    @property
    def response_is_coded(self) -> bool:
        return isinstance(self.response, Label) and self.response.variable is None

    @property
    def has_gestures(self) -> bool:
        """Whether the events or the responses are detected ones, other than blinks."""
        held = {label.variable for label in (self.event, self.response) if isinstance(label, Label)}
        return not held <= {None, schema.BLINKS.name}

    @property
    def events(self) -> str:
        """As in "`joke` by parent"."""
        return f"`{self.event.name}`" + (f" by {self.by}" if self.by else "")


def check_role(store: Store, option: str, role: str | None) -> None:
    if role is not None and role not in store.spouses:
        raise UnknownNameError(
            f"`{option}` is {role!r}, but the store or selection has only {phrases.joined(store.spouses)}. "
            "Keep both people in it, and name one as `by` and the other as `spouse`."
        )


def check_span(store: Store, option: str, seconds: float) -> None:
    longest = float(store["n_frames"].max()) / store.fps
    if not isinstance(seconds, numbers.Real) or not 0 < seconds < math.inf:
        raise InputError(f"`{option}` is {seconds!r}. Give a length of time in seconds, above 0.")
    if seconds > longest:
        raise InputError(
            f"`{option}` is {seconds:g} s, but the longest session lasts {longest:.1f} s. Give less."
        )
