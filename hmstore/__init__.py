"""Track head and face movement in interaction, store it as labelled arrays, and analyse it."""

import sys
from types import ModuleType

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"


class _Package(ModuleType):
    """Keeps `hm.ingest` the function, which importing the module of that name would replace."""

    def __setattr__(self, name: str, value: object) -> None:
        if name != "ingest" or not isinstance(value, ModuleType):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
