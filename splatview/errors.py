"""The errors that splatview raises for causes outside the caller's code."""


class SplatviewError(Exception):
    """Base of splatview's own errors."""


class FormatError(SplatviewError):
    """A file is damaged, or is not what it was opened as."""


class DeviceError(SplatviewError):
    """No adapter is usable, or the work does not fit the device."""
