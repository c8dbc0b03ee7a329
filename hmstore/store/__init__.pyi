from .opening import create as create
from .opening import is_store as is_store
from .opening import open as open
from .queries.selection import in_intervals as in_intervals
from .store import Store as Store
