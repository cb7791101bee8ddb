"""Former names of what is in commands.py and recording.py."""

from .commands import Command, Dispatch, Draw, Timestamps, Write
from .recording import Download, copy_rows, is_destroyed, record

__all__ = [
    "Command",
    "Dispatch",
    "Download",
    "Draw",
    "Timestamps",
    "Write",
    "copy_rows",
    "is_destroyed",
    "record",
]
