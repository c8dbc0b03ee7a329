from .catalog import Catalog as Catalog
