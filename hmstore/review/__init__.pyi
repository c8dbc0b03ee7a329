from .gallery import stored_codebook as stored_codebook
from .page import write_review as write_review
