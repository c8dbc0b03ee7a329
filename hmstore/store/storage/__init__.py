"""How a store lies in a folder or on S3: its chunks, arrays, fingerprints and snapshots."""
