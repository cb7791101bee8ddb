"""Decoding WebP straight into an array, with the libwebp that Pillow has loaded.

Pillow copies the file and the pixels several times while it holds the GIL. For a chunk of a streamed scene,
that stops the thread that draws for several milliseconds. These calls copy nothing, and release the GIL.
"""

import ctypes
import functools
from importlib import import_module

import numpy as np
from numpy.typing import NDArray


@functools.cache
def _library() -> ctypes.CDLL | None:
    """Return libwebp, or None where Pillow has linked it so that its functions are hidden, as on Windows."""
    try:
        library = ctypes.CDLL(import_module("PIL._webp").__file__)
        get_info, decode_into = library.WebPGetInfo, library.WebPDecodeRGBAInto
    except (ImportError, OSError, AttributeError):
        return None
    int_pointer = ctypes.POINTER(ctypes.c_int)
    get_info.argtypes = [ctypes.c_char_p, ctypes.c_size_t, int_pointer, int_pointer]
    decode_into.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    decode_into.restype = ctypes.c_void_p
    return library


def size_of(file: bytes) -> tuple[int, int] | None:
    """Return an image's width and height, or None if it is no WebP or libwebp cannot be called."""
    library, width, height = _library(), ctypes.c_int(), ctypes.c_int()
    if library is None or not library.WebPGetInfo(file, len(file), width, height):
        return None
    return width.value, height.value


def decode(file: bytes) -> NDArray[np.uint8] | None:
    """Return (height, width, 4) RGBA pixels, or None if it is damaged or animated, or `size_of` fails."""
    library, size = _library(), size_of(file)
    if library is None or size is None:
        return None
    width, height = size
    pixels = np.empty((height, width, 4), np.uint8)
    if not library.WebPDecodeRGBAInto(file, len(file), pixels.ctypes.data, pixels.nbytes, 4 * width):
        return None
    return pixels
