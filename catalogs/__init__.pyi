from .catalog import Catalog as Catalog
from .simulate import simulate_couples as simulate_couples
from .simulate_infants import simulate_infants as simulate_infants
