"""Tables as people save them: the one reader, and a writer whose text stays text in a spreadsheet."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
