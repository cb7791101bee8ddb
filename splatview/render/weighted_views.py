"""The cameras and weights of `Renderer.contributions`, checked one view at a time."""

from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..camera import Camera
from .capture import check_camera
from .engine import Engine, WeightedView
from .results import Contribution
from .tensors import as_host_values


def sum_contributions(
    engine: Engine, cameras: Iterable[Camera], weights: Iterable[ArrayLike] | None
) -> list[Contribution]:
    """Do the work of `Renderer.contributions`. Each view is checked when the engine asks for it."""
    if isinstance(cameras, Camera):
        raise TypeError("cameras must be an iterable of cameras; for one, give [camera]")
    if isinstance(cameras, Sized) and isinstance(weights, Sized) and len(cameras) != len(weights):
        raise ValueError(f"weights must have an image for each of {len(cameras)} cameras; got {len(weights)}")

    # The first image tells how many channels the totals have.
    images: Iterator[NDArray[np.generic]] | None
    images = None if weights is None else (np.asarray(as_host_values(each)) for each in weights)
    channel_shape: tuple[int, ...] = ()
    if images is not None and (first := next(images, None)) is not None:
        channel_shape, images = first.shape[2:3], chain([first], images)
        del first  # This function would otherwise hold the image until all views are done.

    def views() -> Iterator[WeightedView]:
        scenes = [entry.data for entry in engine.table]
        for number, camera in enumerate(cameras):
            check_camera(engine, camera)
            image = None
            if images is not None:
                image = _checked_image(next(images, None), number, camera, channel_shape)
            if scenes != [entry.data for entry in engine.table]:
                raise ValueError("an instance was added, updated or removed while contributions were summed")
            yield WeightedView(camera, image)

    if channel_shape == (0,):
        raise ValueError("weights[0] has no channels")
    found = engine.contributions(views(), channel_shape[0] if channel_shape else 1)
    return [Contribution(each.total.reshape(len(each.peak), *channel_shape), each.peak) for each in found]


def _checked_image(
    image: NDArray[np.generic] | None, number: int, camera: Camera, channel_shape: tuple[int, ...]
) -> NDArray[Any]:
    if image is None:
        raise ValueError(f"weights must have an image for each camera; it ends after {number}")
    shape = (camera.height, camera.width, *channel_shape)
    if image.shape != shape or image.dtype.kind not in "biuf":
        raise ValueError(
            f"weights[{number}] must be numbers of shape {shape}; got {image.dtype} of shape {image.shape}"
        )
    if image.dtype in (bool, np.uint8):  # Masks stay bytes, which are a quarter as much to upload.
        return image.view(np.uint8).reshape(camera.height, camera.width, -1)
    with np.errstate(over="ignore"):
        floats = image.astype(np.float32, copy=False)
    if image.dtype.kind == "f" and not np.isfinite(floats).all():
        raise ValueError(f"weights[{number}] holds NaN or infinite values")
    return floats.reshape(camera.height, camera.width, -1)
