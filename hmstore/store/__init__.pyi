from .store import Store as Store
from .store import create as create
from .store import is_store as is_store
from .store import open as open
