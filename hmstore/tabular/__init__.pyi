from .files import SUFFIXES as SUFFIXES
from .table import Table as Table
from .table import read as read
from .writing import write_csv as write_csv
