"""The interactive viewer: on the desktop, in a browser, in a notebook or on a host's canvas."""

from .viewer import Viewer, show

__all__ = ["Viewer", "show"]
