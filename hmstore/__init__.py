"""Track head and face movement in interaction, store it as labelled arrays, and analyse it."""

import copyreg
import importlib
import sys

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"

# lazy_loader gives this module a class of its own, to keep `ingest` the function. cloudpickle knows only the
# plain class, so a user's function that mentions `hm` could not be sent to a worker.
copyreg.pickle(type(sys.modules[__name__]), lambda module: (importlib.import_module, (module.__name__,)))
