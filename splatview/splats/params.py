"""A trainer's raw parameters, and the activations that make splats of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Arrays, Floats
from .harmonics import dc_of


def floats(name: str, values: Any) -> Floats:
    """Return the values as a C-contiguous float32 array, which is a copy only where it must be."""
    if hasattr(values, "detach"):  # A trainer's tensors carry gradients, and live on its GPU.
        values = values.detach().cpu().float()
    try:
        with np.errstate(over="ignore"):
            return np.asarray(values, dtype=np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from error


def sigmoid(logits: NDArray[Any]) -> Floats:
    """Return the logistic function of the values. It is exactly 0 and 1 at the two infinities."""
    with np.errstate(over="ignore"):
        values = np.array(np.negative(logits), np.float32, copy=None)
        np.exp(values, out=values)
    values += 1
    return np.reciprocal(values, out=values)


def colour_names(params: Mapping[str, Any]) -> tuple[str, str]:
    """Return the keys of the SH of degree 0 and of the higher SH: splatfacto's names, or gsplat's."""
    return ("features_dc", "features_rest") if "features_dc" in params else ("sh0", "shN")


def activate(params: Mapping[str, Any]) -> tuple[Arrays, str]:
    """Return activated copies of a trainer's parameters, and the kernel that their shapes imply."""

    def raw(name: str) -> Floats:
        if name not in params:
            raise ValueError(f"params has no {name!r}; it has {sorted(params.keys())}")
        return floats(name, params[name])

    constant, higher = colour_names(params)
    dc = raw(constant)
    if dc.ndim == 2:
        dc = dc[:, None, :]
    if higher in params:
        rest = raw(higher)
        if rest.ndim != 3 or rest.shape[::2] != dc.shape[::2]:
            raise ValueError(
                f"{higher} must have shape (N, K - 1, 3); got {rest.shape}, with {constant} {dc.shape}"
            )
        if higher == "features_rest" and not rest.size:  # At degree 0, splatfacto trains a colour's logit.
            dc = dc_of(sigmoid(dc))
        sh = np.concatenate([dc, rest], axis=1)
    else:
        sh = dc.copy()
    with np.errstate(over="ignore"):
        scales, kernel = np.exp(raw("scales")), "ellipse"
    if scales.shape[1:] == (2,):
        scales, kernel = np.pad(scales, ((0, 0), (0, 1))), "disc"
    opacities = sigmoid(raw("opacities")).ravel()
    return Arrays(raw("means").copy(), raw("quats").copy(), scales, opacities, sh), kernel
