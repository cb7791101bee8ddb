"""A set of 3D Gaussians as plain arrays, in gsplat's conventions."""

from __future__ import annotations

import os
import pkgutil
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import affine_matrix, finite_array, one_of
from ..common.parsing import parse_direction
from .arrays import ARRAYS, Arrays, Floats, Point
from .attributes import Attributes, checked_attributes, join_attributes, select_attributes
from .checks import check_range, check_shapes, check_values, checked_comments
from .color_spaces import COLOR_SPACES, converted_sh
from .harmonics import SH_COUNTS, color_of, dc_of
from .motion import Motion, checked_time, evaluate, join_motion, transform_motion
from .params import activate, floats
from .provenance import Provenance, join_provenance
from .transform import copies
from .up import upright_transform

KERNELS = ("ellipse", "disc", "ray")  # 3DGS, 2DGS and 3DGUT
# The fields that describe a whole scene. Their values are plain JSON.
SCENE_FIELDS = ("antialiased", "blur", "up", "kernel", "color_space", "origin", "comments")
_MUST_AGREE = ("antialiased", "blur", "up", "kernel", "color_space")  # among scenes that are joined


@dataclass(frozen=True, eq=False, repr=False)
class Splats:
    """A scene of N Gaussians with activated parameters, in gsplat's conventions.

    `splatview.load` reads one from a file, and `Splats.from_params` makes one from a trainer's raw
    parameters. The arrays may be NumPy arrays, lists or PyTorch tensors. C-contiguous float32 arrays are
    kept and not copied. The fields cannot be assigned: `dataclasses.replace(splats, up="z")` makes a changed
    copy that shares the arrays. `len(splats)` is N, and a scene can be indexed and pickled.

    Args:
        means: (N, 3) centres in scene units, relative to `origin`.
        quats: (N, 4) rotations as w, x, y, z, of any length but zero.
        scales: (N, 3) standard deviations along each splat's own axes, in scene units. They are not
            logarithms.
        opacities: (N,) opacities from 0 to 1. They are not logits.
        sh: (N, K, 3) spherical harmonics (SH) for red, green and blue. K is 1, 4, 9, 16 or 25, for degrees
            0 to 4.
        antialiased: Whether the scene was trained with Mip-Splatting's screen filter, which lowers a splat's
            opacity by as much as `blur` widens it.
        blur: The variance that is added to each projected splat, in square pixels.
        up: The direction that is up, as three numbers or an axis such as `"z"` or `"-y"`. It reads back as
            three floats. It guides cameras and saving, and moves no splat.
        kernel: How a splat is drawn: `"ellipse"` as in 3DGS, `"disc"` as in 2DGS, which ignores the third
            scale, or `"ray"` as in 3DGUT.
        origin: A float64 point that is added to every mean. It keeps a georeferenced scene precise.
        attributes: Your own values for each splat, such as labels or features. Each is an (N,) or (N, D)
            array of numbers or booleans, and keeps its dtype. Transforms do not change them.
        comments: Lines of text about the scene, such as its licence.
        color_space: `"srgb"`, or `"linear"` if the colours are linear light, which is blended as stored and
            then encoded as sRGB.
        motion: How the splats move and fade, or None for a still scene.
        provenance: What `load` found in the file beside the scene, such as a PLY's other elements, so that
            `save` does not lose it.

    Raises:
        ValueError: An array has the wrong shape or an invalid value, or a setting is invalid.
    """

    means: Floats
    quats: Floats
    scales: Floats
    opacities: Floats
    sh: Floats
    _: KW_ONLY
    antialiased: bool = False
    blur: float = 0.3
    up: Point = (0, -1, 0)
    kernel: str = "ellipse"
    origin: Point = (0.0, 0.0, 0.0)
    attributes: Attributes = field(default_factory=dict)
    comments: tuple[str, ...] = ()
    color_space: str = "srgb"
    motion: Motion | None = None
    provenance: Provenance = Provenance()  # noqa: RUF009 (it is frozen)

    def __post_init__(self) -> None:
        # The dataclass is frozen, so the checked values go straight into its dictionary.
        vars(self).update({name: floats(name, getattr(self, name)) for name in ARRAYS})
        check_shapes(self._arrays())
        check_values(self._arrays())
        if not 0 <= self.blur < np.inf:
            raise ValueError(f"blur must be zero or more; got {self.blur!r}")
        one_of("kernel", self.kernel, KERNELS)
        one_of("color_space", self.color_space, COLOR_SPACES)
        if self.motion is not None and not (
            isinstance(self.motion, Motion) and len(self.motion) == len(self)
        ):
            raise ValueError(f"motion must be None or a Motion of {len(self):,} splats; got {self.motion!r}")
        vars(self).update(
            antialiased=bool(self.antialiased),
            blur=float(self.blur),
            up=parse_direction(self.up),
            origin=tuple(finite_array("origin", self.origin, (3,)).tolist()),
            attributes=checked_attributes(self.attributes, len(self)),
            comments=checked_comments(self.comments),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from an earlier release lacks some fields. All but this one have a default on the class.
        vars(self).update({"attributes": {}} | state)

    @classmethod
    def from_colors(
        cls,
        means: ArrayLike,
        quats: ArrayLike,
        scales: ArrayLike,
        opacities: ArrayLike,
        colors: ArrayLike,
        **settings: Any,
    ) -> Splats:
        """Make splats that have one colour each, the same from every direction.

        Args:
            means: (N, 3) centres.
            quats: (N, 4) rotations as w, x, y, z.
            scales: (N, 3) standard deviations.
            opacities: (N,) opacities from 0 to 1.
            colors: (N, 3) red, green and blue, from 0 to 1.
            **settings: Any keyword argument of `Splats`.

        Returns:
            A scene of SH degree 0.

        Raises:
            ValueError: An array has the wrong shape or an invalid value.
        """
        rgb, centres = floats("colors", colors), floats("means", means)
        if rgb.ndim != 2 or rgb.shape[1] != 3 or rgb.shape[:1] != centres.shape[:1]:
            raise ValueError(f"colors must have shape (N, 3), one row for each mean; got {rgb.shape}")
        check_range("colors", rgb, 0, 1, "must lie in 0..1; divide 8-bit colours by 255")
        return cls(
            centres,
            floats("quats", quats),
            floats("scales", scales),
            floats("opacities", opacities),
            dc_of(rgb)[:, None, :],
            **settings,
        )

    @classmethod
    def from_params(cls, params: Mapping[str, Any], **settings: Any) -> Splats:
        """Make splats from a trainer's raw parameters. The values are copied, so training can go on.

        Args:
            params: Arrays or tensors on any device: `means` (N, 3), `quats` (N, 4), `scales` (N, 3) as
                logarithms, `opacities` (N,) as logits, and the SH. Those are gsplat's `sh0` (N, 1, 3) and
                `shN` (N, K - 1, 3), or splatfacto's `features_dc` and `features_rest`. Scales of shape
                (N, 2) make discs.
            **settings: Any keyword argument of `Splats`.

        Returns:
            The scene, with its scales and opacities activated.

        Raises:
            ValueError: A parameter is missing, or has the wrong shape or an invalid value.
        """
        arrays, kernel = activate(params)
        return cls(**vars(arrays), **{"kernel": kernel, **settings})

    @classmethod
    def concatenate(cls, scenes: Iterable[Splats]) -> Splats:
        """Join scenes into one, with each splat in its place.

        Args:
            scenes: One or more scenes that agree in `antialiased`, `blur`, `up`, `kernel` and `color_space`.
                `turned_up` and `in_color_space` make a scene agree with another.

        Returns:
            All the splats in order, at the highest SH degree among the scenes, with every scene's comments.
            A scene that lacks an attribute gets zeros for it, and one that lacks motion stays still.

        Raises:
            ValueError: There is no scene, or the scenes differ in a setting or in an attribute's width.
        """
        scenes = list(scenes)
        if not scenes or not all(isinstance(scene, Splats) for scene in scenes):
            raise ValueError("concatenate takes a list of one or more Splats")
        for name in _MUST_AGREE:
            values = dict.fromkeys(getattr(scene, name) for scene in scenes)
            if len(values) > 1:
                raise ValueError(f"the scenes differ in {name}: {' and '.join(map(repr, values))}")

        if len({scene.origin for scene in scenes}) == 1:
            arrays = Arrays.stacked([scene._arrays() for scene in scenes])
            origin = scenes[0].origin
        else:
            parts = [scene._arrays(in_world=True) for scene in scenes]
            arrays = Arrays.stacked(parts)
            origin = arrays.recentre()
            if any(part.origin(origin) != origin for part in parts):
                warnings.warn(
                    "the scenes lie too far apart for float32, so some will look coarse", stacklevel=2
                )
        counts = [len(scene) for scene in scenes]
        distinct_comments = dict.fromkeys(scene.comments for scene in scenes)
        return replace(
            scenes[0],
            **vars(arrays),
            origin=origin,
            attributes=join_attributes([scene.attributes for scene in scenes], counts),
            comments=tuple(line for comments in distinct_comments for line in comments),
            motion=join_motion([scene.motion for scene in scenes], counts),
            provenance=join_provenance([scene.provenance for scene in scenes]),
        )

    def transformed(self, matrix: ArrayLike) -> Splats:
        """Apply a transform to the splats themselves.

        Shapes are exact under any matrix, and SH under any rotation, mirror or uniform scale. Under a stretch
        or a shear, the SH are the best fit of their degree.

        Args:
            matrix: A 4x4 affine transform for column vectors. It may stretch, shear or mirror.

        Returns:
            The scene as an instance with this transform shows it. `up` stays as it is.

        Raises:
            ValueError: The matrix is not a finite, affine 4x4 matrix.
        """
        matrix = affine_matrix("matrix", matrix)
        arrays = copies(
            self._arrays(in_world=True), matrix[None], discs=self.kernel == "disc", stretch_sh=True
        )
        origin = arrays.recentre()
        motion = self.motion
        if motion is not None:
            motion = transform_motion(motion, matrix[:3, :3], self.quats, arrays.quats)
        provenance = self.provenance.transformed(matrix)
        return replace(self, **vars(arrays), origin=origin, motion=motion, provenance=provenance)

    def turned_up(self, up: str | ArrayLike) -> Splats:
        """Turn the scene about its origin, by the shortest arc, until its up direction is `up`.

        Between -Y and +Y, or -Z and +Z, that is half a turn about X.

        Args:
            up: Three numbers, or an axis such as `"z"` or `"-y"`.

        Returns:
            The turned scene, whose `up` is the given one.

        Raises:
            ValueError: `up` is no direction.
        """
        matrix = upright_transform(self, up)
        turned = self if np.array_equal(matrix[:3, :3], np.eye(3)) else self.transformed(matrix)
        return replace(turned, up=parse_direction(up))

    def in_color_space(self, color_space: str) -> Splats:
        """Convert the colours to another colour space.

        Each splat keeps its look. Where splats of different colours overlap, the picture changes a little,
        because they are blended in the other space.

        Args:
            color_space: `"srgb"` or `"linear"`.

        Returns:
            The converted scene, or this one if it is in that space.

        Raises:
            ValueError: The colour space is unknown.
        """
        one_of("color_space", color_space, COLOR_SPACES)
        if color_space == self.color_space:
            return self
        return replace(self, sh=converted_sh(self.sh, color_space), color_space=color_space)

    def at(self, time: float | None = None) -> Splats:
        """Return one moment of a scene that moves, as a still scene.

        Args:
            time: The moment, in the units of `motion.span`. None stands for the middle of the span.

        Returns:
            The same rows, moved and faded, with no `motion`. A still scene returns itself.

        Raises:
            ValueError: The time is not a finite number.
        """
        if time is not None:
            time = checked_time(time)
        if self.motion is None:
            return self
        moment = self.motion.middle if time is None else time
        means, quats, opacities = evaluate(self.motion, moment, self.means, self.quats, self.opacities)
        return replace(self, means=means, quats=quats, opacities=opacities, motion=None)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        lossy: bool = False,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """Write the scene in the format that the name stands for. A failed save changes no file.

        What a format lacks by design, such as SH in `.splat`, is left out with a warning.

        Args:
            path: A name that ends in `.ply`, `.compressed.ply`, `.spz`, `.sog`, `.splat` or `.glb`. The name
                `lod-meta.json` builds levels of detail, and writes them into that file's folder.
            lossy: Write the file even if the format would clip values that show in the picture, or if it
                replaces the file that the scene came from and cannot keep all that that file held.
            progress: A function that is called with the fraction done, from 0 to 1.

        Raises:
            ValueError: The name stands for no format that is written.
            FormatError: The format cannot hold the scene. The message names the cause and a remedy.
            OSError: The file cannot be written.
        """
        # Looked up by name: the file formats are built on this package, which must not import them.
        pkgutil.resolve_name("splatview.io:save")(self, path, lossy=lossy, progress=progress)

    @property
    def colors(self) -> Floats:
        """(N, 3) each splat's base colour, without its view-dependent part. It is not clamped to 0..1."""
        return color_of(self.sh[:, 0])

    @property
    def sh_degree(self) -> int:
        """The degree of the spherical harmonics, from 0 to 4."""
        return SH_COUNTS.index(self.sh.shape[1])

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, selection: Any) -> Splats:
        """Select splats, with their attributes and motion.

        Args:
            selection: An (N,) boolean mask, an index, a sequence of indices or a slice.

        Returns:
            A scene of those splats, with this scene's settings.
        """
        if isinstance(selection, int | np.integer):
            selection = [selection]
        return replace(
            self,
            **{name: getattr(self, name)[selection] for name in ARRAYS},
            attributes=select_attributes(checked_attributes(self.attributes, len(self)), selection),
            motion=None if self.motion is None else self.motion[selection],
            provenance=self.provenance.selected(selection, len(self)),
        )

    def __repr__(self) -> str:
        moving = "" if self.motion is None else ", moving"
        return f"<Splats: {len(self):,} of degree {self.sh_degree}{moving}>"

    def _arrays(self, in_world: bool = False) -> Arrays:
        """Return the five arrays. With `in_world`, the means are float64 and include the origin."""
        means = self.means + np.array(self.origin) if in_world else self.means
        return Arrays(means, self.quats, self.scales, self.opacities, self.sh)
