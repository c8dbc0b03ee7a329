from . import video as video
from .mesh.models import fetch_models as fetch_models
from .trackers import DEFAULT_TRACKER as DEFAULT_TRACKER
from .trackers import TRACKERS as TRACKERS
from .trackers import check_fov as check_fov
from .trackers import count_people as count_people
from .trackers import track as track
from .trackers import tracker_named as tracker_named
