from . import analyses as analyses
from . import catalogs as catalogs
from . import errors as errors
from . import ops as ops
from . import readers as readers
from . import report as report
from . import review as review
from . import schema as schema
from . import tracking as tracking
from .derived import derive as derive
from .derived import refresh as refresh
from .ingesting import ingest as ingest
from .store import Store as Store
from .store import create as create
from .store import open as open

__version__: str
