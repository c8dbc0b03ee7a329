from .catalog import Catalog as Catalog
from .demo import render_demo as render_demo
from .intervals import read_exclusions as read_exclusions
from .reader import read as read
from .simulate import simulate_couples as simulate_couples
from .simulate_infants import simulate_infants as simulate_infants
from .starting import init as init
