"""Reading a store: labelled views, selections, tables and computations."""
