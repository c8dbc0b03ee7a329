"""Whether movement differs between conditions."""
