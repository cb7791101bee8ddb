"""The scene that the viewer shows when it is given no file. scripts/make_demo.py makes it."""

from importlib import resources

from .io import load
from .splats import Splats


def load_demo() -> Splats:
    """Load the small scene that comes with splatview.

    Returns:
        A new copy of the scene, of SH degree 0 and with -Y up.
    """
    with resources.as_file(resources.files("splatview.assets") / "demo.splat") as path:
        return load(path)
