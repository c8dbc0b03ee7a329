from .decoding import NoFaceError as NoFaceError
from .decoding import VideoInfo as VideoInfo
from .decoding import frames as frames
from .decoding import probe as probe
from .decoding import read_ahead as read_ahead
from .decoding import showing_progress as showing_progress
from .picture import Frame as Frame
from .picture import Pyramid as Pyramid
