"""Whether movement differs between two conditions."""
