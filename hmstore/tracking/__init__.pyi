from .models import fetch_models as fetch_models
from .people import Position as Position
from .tracker import count_people as count_people
from .tracker import track as track
