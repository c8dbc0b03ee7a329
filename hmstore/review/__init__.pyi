from .folder import write_review as write_review
from .serving import Server as Server
from .serving import serve as serve
