from . import doubts as doubts
from .table import QualityTable as QualityTable
from .table import excluded_frames as excluded_frames
from .table import exclusions as exclusions
from .table import quality as quality
from .table import screen as screen
from .table import signals as signals
