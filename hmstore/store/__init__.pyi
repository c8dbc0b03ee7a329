from .deriving.renewing import recorded_operator as recorded_operator
from .deriving.renewing import renew as renew
from .opening import create as create
from .opening import is_store as is_store
from .opening import open as open
from .storage.location import staging as staging
from .store import Store as Store
