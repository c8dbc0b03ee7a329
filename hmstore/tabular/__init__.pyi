from . import cells as cells
from .files import SUFFIXES as SUFFIXES
from .habits import Habits as Habits
from .headers import read as read
from .table import Table as Table
from .text import read_text as read_text
from .text import refuse_beyond as refuse_beyond
from .writing import write_csv as write_csv
