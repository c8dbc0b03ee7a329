from .run import ingest as ingest
