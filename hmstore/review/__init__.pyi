from .page import write_review as write_review
