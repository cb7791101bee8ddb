"""The errors that splatview raises for causes outside the caller's code."""


class SplatviewError(Exception):
    """Base of splatview's own errors."""


class FormatError(SplatviewError):
    """A file is damaged, or is not what it was opened as."""


class DeviceError(SplatviewError):
    """No adapter is usable, or the work does not fit the device."""


class NoRoomError(DeviceError):
    """The device has no memory left for something, so less work might succeed."""


def describe(error: BaseException) -> str:
    """An error in the words that a user needs."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    return str(error)
