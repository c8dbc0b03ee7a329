"""How a store lies in a folder or on S3: its chunks, its arrays and its snapshots."""
