from .facts import Facts as Facts
from .formats import VERSION as VERSION
from .formats import count_people as count_people
from .formats import frame_rate as frame_rate
from .formats import is_table as is_table
from .formats import read as read
from .ratings import read_ratings as read_ratings
from .units import unit_named as unit_named
