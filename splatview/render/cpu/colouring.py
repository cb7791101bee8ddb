"""The third step of projection: each splat's colour. `placing.py` describes the arguments."""

from typing import Any

import numpy as np

from ...splats.color_spaces import srgb_from_linear
from ...splats.harmonics import SH_C0, SH_COUNTS
from ..kernels import normalised, plus_scaled, scaled
from . import records
from .compiling import inlined
from .lanes import (
    broadcast,
    clamp,
    flags_of,
    load,
    load_vector,
    store,
)
from .placing import LINEAR_LIGHT, TINT, Gaussians, View

MAX_COLOUR = 65000.0
HIGHLIGHT, HIGHLIGHT_STRENGTH = (1.0, 0.75, 0.1), 0.6

# The factors of the recurrence for spherical harmonics, by band and by order.
_orders = np.arange(len(SH_COUNTS))
_bands = np.arange(len(SH_COUNTS) + 1)[:, None]
_steps = np.sqrt(np.abs((_bands**2 - _orders**2) / (4 * _bands**2 - 1)))
STEPS, CLIMBS = _steps.astype(np.float32), (1 / np.maximum(_steps[1:], 1e-9)).astype(np.float32)
_diagonals = SH_C0 * np.cumprod([1, *-np.sqrt((2 * _orders[1:] + 1) / (2 * _orders[1:]))])
DIAGONALS = (_diagonals * np.where(_orders, 2**0.5, 1)).astype(np.float32)


@inlined
def colour_group(floats: Any, degree: Any, splats: Gaussians, harmonics: Any, results: Any) -> None:
    """Evaluate the spherical harmonics, by the same recurrence as `splats.harmonics.sh_basis`."""
    # The direction from the camera to each splat is taken in the instance's own axes.
    inverse, centre = splats.inverse, splats.centre
    x, y, z = normalised(
        plus_scaled(plus_scaled(scaled(inverse[0], centre[0]), inverse[1], centre[1]), inverse[2], centre[2])
    )
    half = broadcast(0.5)
    colour = half, half, half
    cosine, sine = broadcast(1.0), broadcast(0.0)  # The real and imaginary parts of (x + iy) ** order.
    for order in range(degree + 1):
        before, legendre = broadcast(0.0), broadcast(DIAGONALS[order])
        for band in range(order, degree + 1):
            middle = band * (band + 1)
            colour = plus_scaled(colour, load_vector(harmonics, 3 * (middle + order)), legendre * cosine)
            if order:
                colour = plus_scaled(colour, load_vector(harmonics, 3 * (middle - order)), legendre * sine)
            before, legendre = legendre, (z * legendre - STEPS[band, order] * before) * CLIMBS[band, order]
        cosine, sine = cosine * x - sine * y, cosine * y + sine * x
    store(results, records.COLOUR, clamp(colour[0] * floats[TINT], 0.0, MAX_COLOUR))
    store(results, records.COLOUR + 1, clamp(colour[1] * floats[TINT + 1], 0.0, MAX_COLOUR))
    store(results, records.COLOUR + 2, clamp(colour[2] * floats[TINT + 2], 0.0, MAX_COLOUR))


@inlined
def keep_colour(view: View, words: Any, results: Any) -> None:
    pass


@inlined
def match_colour_space(view: View, words: Any, results: Any) -> None:
    """Among sRGB instances, one in linear light is blended as sRGB too."""
    if view.mixes_colour_spaces and words[LINEAR_LIGHT]:
        for row in range(records.COLOUR, records.COLOUR + 3):
            store(results, row, srgb_from_linear(load(results, row)))


@inlined
def highlight(selected: int, results: Any) -> None:
    for channel in range(3):
        colour = load(results, records.COLOUR + channel)
        mixed = (1 - HIGHLIGHT_STRENGTH) * np.minimum(colour, 1.0) + HIGHLIGHT_STRENGTH * HIGHLIGHT[channel]
        store(results, records.COLOUR + channel, np.where(flags_of(selected), mixed, colour))
