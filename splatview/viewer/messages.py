"""Faults that the viewer outlives, and text that is fit to show."""

from ..errors import SplatviewError, describe

FAULTS = (SplatviewError, OSError, MemoryError)


def printable(text: str) -> str:
    """One line, free of the stand-ins that Python keeps for undecodable bytes of a file's name."""
    return " ".join(text.encode(errors="replace").decode().splitlines()).strip()


def message_of(error: BaseException) -> str:
    return printable(describe(error))
