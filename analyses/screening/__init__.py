"""How well each person was tracked, where the tracking is doubtful, and whether its gaps matter."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
