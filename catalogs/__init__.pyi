from .catalog import Catalog as Catalog
from .simulate import simulate_couples as simulate_couples
