"""splatview: a fast, exact Gaussian-splat renderer on wgpu."""

import contextlib

import lazy_loader

# SciPy, which is imported late, needs this module. Python refuses to import it once the main thread has
# ended.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

# The names are in __init__.pyi. A program that only sorts then loads no file format and no window system.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# `from splatview import *` must not shadow the caller's io or camera with a package of ours.
__all__ = sorted(
    set(__all__) - {"camera", "edit", "errors", "frame", "gpu", "io", "render", "sort", "splats", "viewer"}
)
