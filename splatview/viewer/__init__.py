"""The interactive viewer: in a window, a browser or a notebook, or on another program's canvas.

`session.py` holds the state of a viewer, and `viewer.py` draws it. Input changes that state through
`controls.py` (pointer), `commands.py` (keys) and `interface/` (panel). `editing/` changes the scene.
`hosts.py` covers what differs between a window, a page and a notebook.
"""

from .viewer import Viewer, show

__all__ = ["Viewer", "show"]
