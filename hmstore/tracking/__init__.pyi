from .models import fetch_models as fetch_models
from .tracker import count_people as count_people
from .tracker import track as track
