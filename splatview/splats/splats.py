"""A set of 3D Gaussians as plain arrays, in gsplat's conventions."""

from __future__ import annotations

import os
import pkgutil
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import affine_matrix, finite_array
from .arrays import ARRAYS, Arrays, Floats
from .harmonics import SH_COUNTS, dc_of
from .params import activate, floats
from .transform import copies

KERNELS = ("ellipse", "disc", "ray")  # 3DGS, 2DGS and 3DGUT
SETTINGS = ("antialiased", "blur", "up", "kernel")


def _check_range(name: str, values: Floats, low: float, high: float, advice: str = "") -> None:
    if values.size == 0:
        return
    least, most = values.min(), values.max()
    if not (np.isfinite(least) and np.isfinite(most)):
        raise ValueError(f"{name} holds NaN or infinite values")
    if least < low or most > high:
        raise ValueError(f"{name} ranges from {least:g} to {most:g}, but {advice}")


def _check_finite(name: str, values: Floats) -> None:
    # One pass settles the usual case: a NaN or an infinity would spoil the sum of squares.
    if not np.isfinite(np.vdot(values, values)):
        _check_range(name, values, -np.inf, np.inf)


@dataclass(frozen=True, eq=False, repr=False)
class Splats:
    """Gaussians with activated parameters. C-contiguous float32 arrays are kept, not copied."""

    means: Floats  # (N, 3)
    quats: Floats  # (N, 4), wxyz, of any non-zero length
    scales: Floats  # (N, 3), linear
    opacities: Floats  # (N,), 0..1
    sh: Floats  # (N, K, 3), K in 1, 4, 9, 16, 25
    _: KW_ONLY
    antialiased: bool = False
    blur: float = 0.3  # square pixels added to each projected covariance
    up: tuple[float, float, float] = (0, -1, 0)
    kernel: str = "ellipse"  # one of KERNELS; a disc's third scale is ignored
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # a splat is at origin + mean, in float64

    def __post_init__(self) -> None:
        for name in ARRAYS:
            object.__setattr__(self, name, floats(name, getattr(self, name)))
        self._check_shapes()
        self._check_values()
        up = floats("up", self.up)
        if up.shape != (3,) or not np.isfinite(up).all() or not up.any():
            raise ValueError(f"up must be three numbers, not all zero; got {self.up!r}")
        if not 0 <= self.blur < np.inf:
            raise ValueError(f"blur must be zero or more; got {self.blur!r}")
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {KERNELS}; got {self.kernel!r}")
        object.__setattr__(self, "origin", tuple(finite_array("origin", self.origin, (3,)).tolist()))
        object.__setattr__(self, "up", tuple(float(value) for value in self.up))
        object.__setattr__(self, "blur", float(self.blur))
        object.__setattr__(self, "antialiased", bool(self.antialiased))

    def _check_shapes(self) -> None:
        if self.means.ndim != 2 or self.means.shape[1] != 3:
            raise ValueError(f"means must have shape (N, 3); got {self.means.shape}")
        count = len(self.means)
        for name, shape in ("quats", (count, 4)), ("scales", (count, 3)), ("opacities", (count,)):
            if getattr(self, name).shape != shape:
                raise ValueError(f"{name} must have shape {shape}; got {getattr(self, name).shape}")
        if self.sh.shape not in [(count, k, 3) for k in SH_COUNTS]:
            raise ValueError(
                f"sh must have shape ({count}, K, 3) with K in {SH_COUNTS}; got {self.sh.shape}. "
                "For RGB colours, use Splats.from_colors"
            )

    def _check_values(self) -> None:
        raw = "for a trainer's raw parameters, use Splats.from_params"
        for name in "means", "quats", "sh":
            _check_finite(name, getattr(self, name))
        _check_range("scales", self.scales, 0, np.inf, f"must be linear and not negative; {raw}")
        _check_range("opacities", self.opacities, 0, 1, f"must lie in 0..1; {raw}")
        # A row's four flags read as one word: far quicker than any(axis=1).
        if not (self.quats != 0).view(np.uint32).all():
            raise ValueError("quats holds a zero quaternion, which is no rotation")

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
        """Splats with one RGB colour each, (N, 3) in 0..1."""
        rgb, centres = floats("colors", colors), floats("means", means)
        if rgb.ndim != 2 or rgb.shape[1] != 3 or rgb.shape[:1] != centres.shape[:1]:
            raise ValueError(f"colors must have shape (N, 3), one row for each mean; got {rgb.shape}")
        _check_range("colors", rgb, 0, 1, "must lie in 0..1; divide 8-bit colours by 255")
        sh = dc_of(rgb)[:, None, :]
        rest = floats("quats", quats), floats("scales", scales), floats("opacities", opacities)
        return cls(centres, *rest, sh, **settings)

    @classmethod
    def from_params(cls, params: Mapping[str, Any], **settings: Any) -> Splats:
        """Splats from a trainer's raw means, quats, log scales, logit opacities and SH.

        The SH are gsplat's sh0 and shN, or splatfacto's features_dc and features_rest. Two scales make discs.
        """
        arrays, kernel = activate(params)
        return cls(**vars(arrays), **{"kernel": kernel, **settings})

    @classmethod
    def concatenate(cls, scenes: Iterable[Splats]) -> Splats:
        """The scenes as one, each in its place, at the highest SH degree. Their settings must agree."""
        scenes = list(scenes)
        if not scenes or not all(isinstance(scene, Splats) for scene in scenes):
            raise ValueError("concatenate takes a list of one or more Splats")
        for name in SETTINGS:
            if len(found := dict.fromkeys(getattr(scene, name) for scene in scenes)) > 1:
                raise ValueError(f"the scenes differ in {name}: {' and '.join(map(repr, found))}")
        if len({scene.origin for scene in scenes}) == 1:
            return replace(scenes[0], **vars(Arrays.stacked([scene._arrays() for scene in scenes])))
        whole = scenes[0]._with(Arrays.stacked([scene._arrays(in_world=True) for scene in scenes]))
        if any(scene._arrays(in_world=True).origin(whole.origin) != whole.origin for scene in scenes):
            warnings.warn("the scenes lie too far apart for float32, so some will look coarse", stacklevel=2)
        return whole

    def transformed(self, matrix: ArrayLike) -> Splats:
        """The splats as an instance with this 4x4 matrix shows them. It may stretch, shear or mirror."""
        matrices, discs = affine_matrix("matrix", matrix)[None], self.kernel == "disc"
        return self._with(copies(self._arrays(in_world=True), matrices, discs=discs, stretch_sh=True))

    def _arrays(self, in_world: bool = False) -> Arrays:
        means = self.means + np.array(self.origin) if in_world else self.means
        return Arrays(means, self.quats, self.scales, self.opacities, self.sh)

    def _with(self, in_world: Arrays) -> Splats:
        origin = in_world.recentre()
        return replace(self, **vars(in_world), origin=origin)

    @property
    def sh_degree(self) -> int:
        return SH_COUNTS.index(self.sh.shape[1])

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, selection: Any) -> Splats:
        """The splats that a mask, indices or a slice select."""
        if isinstance(selection, int | np.integer):
            selection = [selection]
        return replace(self, **{name: getattr(self, name)[selection] for name in ARRAYS})

    def __repr__(self) -> str:
        return f"<Splats: {len(self):,} of degree {self.sh_degree}>"

    def save(self, path: str | os.PathLike[str], *, progress: Callable[[float], None] | None = None) -> None:
        """Write a .ply, .compressed.ply, .spz, .sog, .splat or .glb file, whole or not at all.

        What the format cannot hold gets a warning. progress is called with the fraction done.
        """
        # Looked up by name: the file formats are built on this package, which must not need them.
        pkgutil.resolve_name("splatview.io:save")(self, path, progress=progress)
