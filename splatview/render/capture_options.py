"""The options that all kinds of capture share, checked and put into one form."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..camera import Camera
from ..common.arrays import one_of, refuse_rows
from ..common.parsing import parse_background, parse_color
from ..levels import Levels
from . import outputs
from .instance_table import InstanceTable
from .outputs import Output
from .settings import Colour
from .tensors import as_host_values

COLOUR_OUTPUTS = {"uint8": outputs.COLOUR, "float32": outputs.FLOAT_COLOUR}
DEPTH_OUTPUTS = {True: outputs.DEPTH, "expected": outputs.DEPTH, "median": outputs.MEDIAN}
MAX_FEATURE_CHANNELS = 1024
NO_OCCLUDER = 3e38  # A depth that hides nothing, and is still finite in float32.


@dataclass(frozen=True)
class CaptureOptions:
    """What a capture produces, and what it draws over.

    Attributes:
        outputs: The images to produce, with colour first.
        background: One colour for all views, or None for straight alpha.
        background_image: (..., H, W, 4) uint8 or float32, in place of `background`. Its last channel is
            padding. A width of 1 stands for a colour that fills each row.
        occluder: (..., H, W, 1) float32 depths, with NO_OCCLUDER where nothing hides the splats.
        features: The name of the attribute to blend.

    Where the images have leading axes, they are those of a batch. Without, one image serves all views.
    """

    outputs: tuple[Output, ...] = (outputs.COLOUR,)
    background: Colour | None = (0, 0, 0)
    background_image: NDArray[Any] | None = None
    occluder: NDArray[np.float32] | None = None
    features: str | None = None

    @classmethod
    def checked(
        cls,
        background: ArrayLike | str | None,
        depth: bool | str,
        ids: bool,
        normals: bool,
        features: str | None,
        occluder: ArrayLike | None,
        dtype: DTypeLike,
    ) -> Self:
        """Check the arguments that `Renderer.capture` documents."""
        background, occluder = as_host_values(background), as_host_values(occluder)
        try:
            dtype_name = np.dtype(dtype).name
        except TypeError:
            dtype_name = str(dtype)
        one_of("dtype", dtype_name, tuple(COLOUR_OUTPUTS))
        one_of("depth", False if depth is None else depth, (False, True, "expected", "median"))
        for name, flag in ("ids", ids), ("normals", normals):
            one_of(name, False if flag is None else flag, (False, True))
        if features is not None and not isinstance(features, str):
            raise ValueError(
                f"features must be the name of one of splats.attributes; got {type(features).__name__}"
            )

        wanted = [COLOUR_OUTPUTS[dtype_name]]
        if depth:
            wanted.append(DEPTH_OUTPUTS[depth])
        if normals:
            wanted.append(outputs.NORMALS)
        if ids:
            wanted += [outputs.INSTANCE, outputs.INDEX]
        depths = None if occluder is None else _checked_occluder(occluder)
        is_image = len(_shape_of(background)) > 2
        if is_image:
            return cls(tuple(wanted), (0, 0, 0), _checked_image(background), depths, features)
        return cls(tuple(wanted), parse_background(background), None, depths, features)

    def with_view_colours(self, colours: NDArray[np.float64], camera: Camera) -> Self:
        """Return these options with a background colour for each view. colours is (*batch, 3)."""
        columns = np.zeros((*colours.shape[:-1], camera.height, 1, 4), np.float32)
        columns[..., :3] = colours[..., None, None, :]
        return replace(self, background_image=columns)

    def check_against(self, camera: Camera, batch_shape: tuple[int, ...] = ()) -> None:
        """Raise a ValueError unless the images suit this camera, in a batch of this shape."""
        size = camera.height, camera.width
        shapes = list(dict.fromkeys([size, batch_shape + size]))
        for name, image, channels in (
            ("background", self.background_image, (3,)),
            ("occluder", self.occluder, ()),
        ):
            if image is not None and image.shape[:-1] not in shapes:
                allowed = " or ".join(str(shape + channels) for shape in shapes)
                raise ValueError(f"{name} must have shape {allowed}; got {image.shape[:-1] + channels}")
        # Only an orthographic camera can see what lies behind it.
        if self.occluder is not None and camera.near >= 0:
            advice = "is negative, and would hide every splat. Depth is positive ahead: negate OpenGL's z"
            refuse_rows("occluder", self.occluder.min(axis=(-3, -2, -1), initial=0) < 0, advice)


def view_colours(background: Any, camera: Camera, batch_shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    """Return a colour for each view of a batch, if `background` has one for each world or for each view."""
    background = as_host_values(background)
    if isinstance(background, list | tuple) and any(isinstance(each, str) for each in background):
        if len(background) != batch_shape[0]:
            raise ValueError(
                f"background must have a colour for each of {batch_shape[0]} worlds; got {background!r}"
            )
        background = [parse_color(each, f"background[{world}]") for world, each in enumerate(background)]
    shape = _shape_of(background)
    is_image = shape == (camera.height, camera.width, 3)
    if len(shape) != 2 and (is_image or shape != (*batch_shape, 3)):
        return None
    if len(shape) == 2 and shape != (batch_shape[0], 3):
        raise ValueError(
            f"background must have shape ({batch_shape[0]}, 3) to colour each world; got {shape}"
        )
    colours = np.asarray(background)
    colours = colours / 255 if colours.dtype == np.uint8 else colours.astype(np.float64)
    refuse_rows("background", ~((colours >= 0) & (colours <= 1)).all(axis=-1), "must lie in 0..1")
    missing_axes = (1,) * (len(batch_shape) + 1 - colours.ndim)
    return np.broadcast_to(colours.reshape(*shape[:-1], *missing_axes, 3), (*batch_shape, 3))


def feature_shape(table: InstanceTable, name: str) -> tuple[int, ...]:
    """Return the shape of one splat's value of an attribute, or raise a ValueError if it cannot be drawn."""
    scenes = [entry.data.splats for entry in table]
    attributes = [scene.attributes for scene in scenes if not isinstance(scene, Levels)]
    found = [each[name] for each in attributes if name in each]
    if not found:
        known = sorted({other for each in attributes for other in each})
        raise ValueError(f"features={name!r} names no attribute of any instance; they have {known or 'none'}")
    shapes = list(dict.fromkeys(values.shape[1:] for values in found))
    if len(shapes) > 1:
        raise ValueError(
            f"the instances' attribute {name!r} has the shapes {shapes[0]} and {shapes[1]} a splat"
        )
    for values in found:
        if values.dtype.kind not in "biuf":
            raise ValueError(f"the attribute {name!r} cannot be blended, since it holds {values.dtype}")
    channels = math.prod(shapes[0])
    if not 1 <= channels <= MAX_FEATURE_CHANNELS:
        raise ValueError(
            f"the attribute {name!r} has {channels:,} channels; features have 1 to {MAX_FEATURE_CHANNELS:,}"
        )
    return shapes[0]


def _shape_of(values: Any) -> tuple[int, ...]:
    try:
        return np.shape(values)
    except ValueError:  # It is ragged, and will be refused as a colour.
        return ()


def _checked_image(values: Any) -> NDArray[Any]:
    colours = np.asarray(values)
    if colours.dtype != np.uint8 and colours.dtype.kind != "f":
        raise ValueError(f"background must hold floats or uint8; got {colours.dtype}")
    if colours.shape[-1] != 3:
        raise ValueError(f"background must be a colour, or a picture of three channels; got {colours.shape}")
    if colours.dtype != np.uint8:
        in_range = ((colours >= 0) & (colours <= 1)).all(axis=(-3, -2, -1))
        refuse_rows("background", ~in_range, "must lie in 0..1")
    padded = np.empty((*colours.shape[:-1], 4), np.uint8 if colours.dtype == np.uint8 else np.float32)
    padded[..., :3] = colours
    return padded


def _checked_occluder(values: ArrayLike) -> NDArray[np.float32]:
    depths = np.atleast_2d(np.asarray(values))
    if depths.dtype.kind not in "fiu":
        raise ValueError(f"occluder must hold floats; got {depths.dtype}")
    refuse_rows("occluder", np.isnan(depths).any(axis=(-2, -1)), "holds NaN; inf or 0 stands for nothing")
    with np.errstate(over="ignore"):
        depths = depths.astype(np.float32, order="C")
    depths[depths == 0] = NO_OCCLUDER
    return depths.clip(-NO_OCCLUDER, NO_OCCLUDER)[..., None]
