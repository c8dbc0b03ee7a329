"""The files of coding tools, as tiers of annotations."""
