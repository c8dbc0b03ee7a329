from . import cells as cells
from .files import SUFFIXES as SUFFIXES
from .files import refuse_beyond as refuse_beyond
from .table import Table as Table
from .table import read as read
from .writing import write_csv as write_csv
