"""Where frames come from. Importing this loads neither NumPy nor OpenCV."""

from .opening import Recordings, open_recording, open_recordings, open_source, read_camera_infos
from .recording import Recording

__all__ = [
    "Recording",
    "Recordings",
    "open_recording",
    "open_recordings",
    "open_source",
    "read_camera_infos",
]
