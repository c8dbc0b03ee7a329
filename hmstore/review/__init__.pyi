from .folder import write_review as write_review
