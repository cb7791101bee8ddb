"""Trying one path of the shaders on a small scene, and comparing the result with NumPy's.

A trial uses the very shaders that the user's frame is about to, so it adds little to the time of compiling.
"""

import math
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...camera import Camera
from ...errors import NoRoomError
from ...frame import Frame
from ...gpu import trust
from ...gpu.shaders import Compiler, ShaderError
from ...sort.check import sorting_compiler
from ...splats import Motion, Splats
from ...splats.color_spaces import linear_from_srgb, srgb_from_linear
from ..batches import Batch
from ..capture import capture_batch, capture_one
from ..capture_options import CaptureOptions
from ..contributions import ContributionGroup
from ..engine import WeightedView
from ..features import FeatureGroup
from ..frames.cache import DrawingPath
from ..frames.rasterizer import Rasterizer
from ..frames.spec import FrameSettings
from ..gpu_engine import GpuEngine
from ..instance_table import InstanceTable
from ..outputs import COLOUR, FLOAT_COLOUR, MEDIAN, Output
from ..settings import RenderOptions
from . import reference
from .reference import Reference
from .scenes import known_scene, levels_showing, trial_camera, trial_splats

MIN_PSNR = 48  # Of any blended image, against its own greatest value or 1.
# Rounding may choose the next splat where a transmittance is very near one half.
MIN_SURFACE_AGREEMENT = 0.98
HIT_TOLERANCE = 0.03  # The shaders approximate the hit on a thick ellipse that is about as small as its blur.
SPLAT_COUNT = 72
BACKGROUND = (0.2, 0.4, 0.6)
TIME = 0.25


class FixedPath(NamedTuple):
    """A `PathChooser` that has one path, and checks nothing."""

    path: DrawingPath

    def choose(self, settings: FrameSettings) -> DrawingPath:
        return self.path

    def report(self, settings: FrameSettings, path: DrawingPath, error: ShaderError) -> None:
        raise error


def engine_on(compiler: Compiler, rasterizer: Rasterizer, depth_bits: int = 24) -> GpuEngine:
    """Return an empty engine that draws by this path alone."""
    options = RenderOptions(rasterizer.name, depth_bits)
    return GpuEngine(compiler.device, InstanceTable(), options, FixedPath(DrawingPath(rasterizer, compiler)))


def try_method(compiler: Compiler, rasterizer: Rasterizer) -> str:
    """Draw a crowded scene of plain ellipses, which any frame's sorting and blending must get right."""
    if not compiler.plain and sorting_compiler(compiler.device).plain:
        return "its sort is wrong"
    splats, camera, picture = known_scene()
    engine = engine_on(compiler, rasterizer)
    engine.table.add(splats, None)
    return _verdict({"colour": (capture_one(engine, camera, CaptureOptions()).rgb / 255, picture)})


class Variant(NamedTuple):
    """The settings of a frame that change what its shaders compute. Each variant gets its own trial."""

    kernels: tuple[str, ...]
    sh_degree: int
    colour_spaces: tuple[str, ...]
    modifiers: tuple[str, ...]
    projection: str
    is_distorted: bool
    is_wide: bool
    sorts_by_distance: bool
    depth_bits: int
    outputs: tuple[Output, ...]
    has_occluder: bool
    has_background_image: bool
    is_batch: bool
    lists_assignments: bool
    follow_up: FeatureGroup | ContributionGroup | None

    @classmethod
    def of(cls, settings: FrameSettings) -> Self:
        job, contents, lens = settings.job, settings.scene.layout.contents, settings.optics.lens
        textures = dict(job.textures)
        colour = FLOAT_COLOUR if FLOAT_COLOUR in job.outputs else COLOUR
        follow_up = job.follow_up if isinstance(job.follow_up, FeatureGroup | ContributionGroup) else None
        return cls(
            kernels=contents.kernels,
            sh_degree=contents.sh_degree,
            colour_spaces=contents.colour_spaces,
            modifiers=settings.scene.modifiers,
            projection=lens.name,
            is_distorted=lens.is_distorted,
            is_wide=lens.is_wide,
            sorts_by_distance=settings.sorts_by_distance,
            depth_bits=settings.options.depth_bits,
            outputs=(colour, *job.outputs[1:]),
            has_occluder="occluder" in textures,
            has_background_image="background_image" in textures,
            is_batch=settings.views > 1,
            lists_assignments=settings.scene.layout.lists_assignments,
            follow_up=follow_up,
        )

    def __str__(self) -> str:
        """Describe it in words. Each variant has other words, since verdicts are stored under them."""
        words = [f"{' and '.join(f'{kernel}s' for kernel in self.kernels)} of degree {self.sh_degree}"]
        if self.colour_spaces != ("srgb",):
            words.append(f"{' and '.join(self.colour_spaces)} colours")
        words += self.modifiers
        words.append(self.projection)
        words.append(f"{self.depth_bits}-bit keys")
        words += [output.name for output in self.outputs[1:]]
        flags = {
            "distortion": self.is_distorted,
            "a wide view": self.is_wide,
            "sorted by distance": self.sorts_by_distance,
            "float32": self.outputs[0] == FLOAT_COLOUR,
            "an occluder": self.has_occluder,
            "a background image": self.has_background_image,
            "a batch": self.is_batch,
            "levels within a budget": self.lists_assignments,
        }
        words += [word for word, is_set in flags.items() if is_set]
        if isinstance(self.follow_up, FeatureGroup):
            words.append(f"{self.follow_up.channels} features")
        elif self.follow_up is not None:
            weights = f" by {self.follow_up.channels} weights" if self.follow_up.is_weighted else ""
            words.append(f"contributions{weights}")
        return ", ".join(words)


def try_variant(compiler: Compiler, rasterizer: Rasterizer, variant: Variant) -> str:
    """Draw a small scene with this variant's shaders. Return trust.RIGHT, or words that say what is wrong."""
    camera = trial_camera(variant.projection, variant.is_distorted, variant.is_wide)
    engine = engine_on(compiler, rasterizer, variant.depth_bits)
    if variant.sorts_by_distance:
        engine.options = engine.options._replace(order="distance")
    scenes = _add_scenes(engine.table, camera, variant)
    if variant.lists_assignments:
        scenes.append(_add_levels(engine, camera, like=scenes[0], seed=len(scenes)))
    random, size = np.random.default_rng(0), (camera.height, camera.width)
    occluder = random.uniform(3, 8, size).astype(np.float32) if variant.has_occluder else None
    expected = reference.draw(scenes, camera, occluder, variant.sorts_by_distance)
    if isinstance(variant.follow_up, ContributionGroup):
        return _try_contributions(engine, camera, variant.follow_up, expected)

    background = random.random((*size, 4), np.float32) if variant.has_background_image else None
    options = CaptureOptions(
        outputs=variant.outputs,
        background=BACKGROUND,
        background_image=background,
        occluder=None if occluder is None else occluder[..., None],
        features=None if variant.follow_up is None else "trial",
    )
    if variant.is_batch:
        looking_away = np.diag([-1.0, 1, -1, 1])
        batch = Batch.checked(camera, [looking_away, camera.view], None, None, None, len(scenes))
        frame = capture_batch(engine, batch, options, None)[1]
        if engine.max_views(camera, options) < 2:  # The views were drawn apart, which proves nothing.
            raise NoRoomError("The device has no room for a batch of two small views")
    else:
        frame = capture_one(engine, camera, options)
    behind = np.array(BACKGROUND) if background is None else background[..., :3]
    return _verdict_on_frame(frame, variant, scenes, expected, behind)


def _add_scenes(table: InstanceTable, camera: Camera, variant: Variant) -> list[Splats]:
    """Add an instance for each kernel and colour space, and return what each should draw as plain splats."""
    kinds = list(product(variant.kernels, variant.colour_spaces))
    count, plain_scenes = SPLAT_COUNT // len(kinds), []
    max_scale = 1.2 if variant.is_wide else 0.45  # A wide view has larger pixels.
    for seed, (kernel, colour_space) in enumerate(kinds):
        random = np.random.default_rng(seed)
        splats = trial_splats(camera, count, variant.sh_degree, max_scale=max_scale, seed=seed)
        splats = replace(splats, kernel=kernel, color_space=colour_space)
        if isinstance(variant.follow_up, FeatureGroup):
            splats = replace(
                splats, attributes={"trial": random.normal(size=(count, variant.follow_up.channels))}
            )
        if "motion" in variant.modifiers:
            # They move only sideways, so that their depths stay apart.
            displacement = random.normal(0, 0.2, (count, 3, 3)) * (1, 1, 0)
            peak_times, durations = random.random(count), random.uniform(0.5, 2, count)
            arrays = peak_times, durations, displacement, random.normal(size=(count, 4))
            splats = replace(splats, motion=Motion(*(array.astype(np.float32) for array in arrays)))
        entry = table.add(splats, None)
        table.row(entry)["time"] = TIME
        splats = splats.at(TIME)
        if "masks" in variant.modifiers:
            hidden = random.random(count) < 0.3
            table.set_mask(entry, "hidden", hidden)
            splats = replace(splats, opacities=splats.opacities * ~hidden)
        plain_scenes.append(splats)
    return plain_scenes


def _add_levels(engine: GpuEngine, camera: Camera, like: Splats, seed: int) -> Splats:
    """Add levels that exceed the budget, so that the frame lists its assignments. Return what they show."""
    splats = trial_splats(camera, len(like), like.sh_degree, max_scale=float(like.scales.max()), seed=seed)
    splats = replace(splats, kernel=like.kernel, color_space=like.color_space)
    engine.table.add(levels_showing(splats), None)
    engine.set_budget(sum(len(entry.data.splats) for entry in engine.table) - 1)
    # Levels have no attributes, and show zeros in their place.
    return replace(splats, attributes={name: np.zeros_like(own) for name, own in like.attributes.items()})


def _verdict_on_frame(
    frame: Frame, variant: Variant, scenes: list[Splats], expected: Reference, background: NDArray[Any]
) -> str:
    """Compare each output of a frame with the reference. Return trust.RIGHT, or the first fault."""
    alpha = expected.weights.sum(axis=2)
    transmittance = 1 - alpha[..., None]
    if variant.colour_spaces == ("linear",):
        colour = srgb_from_linear(
            expected.blend(expected.colours) + transmittance * linear_from_srgb(background)
        )
    else:
        is_linear = np.concatenate([np.full(len(each), each.color_space == "linear") for each in scenes])
        colours = np.where(is_linear[:, None], srgb_from_linear(expected.colours), expected.colours)
        colour = expected.blend(colours) + transmittance * background
    rgba = frame.rgba / 255 if frame.rgba.dtype == np.uint8 else frame.rgba
    images = {"colour": (rgba, np.dstack([colour.clip(0, 1), alpha]))}

    # Depth and normals are compared times their own weight, since they mean little where that is small.
    surfaces = {}
    if frame.depth is not None and MEDIAN not in variant.outputs:
        images["depth"] = frame.depth * alpha, np.sum(expected.weights * expected.blended_depths, axis=2)
    elif frame.depth is not None:
        hits = np.take_along_axis(expected.hits, expected.surface[..., None], axis=2)[..., 0]
        surfaces["median depth"] = np.isclose(frame.depth, hits * (expected.surface >= 0), rtol=HIT_TOLERANCE)
    if frame.normals is not None:
        sums = expected.blend(expected.normals)
        images["normals"] = frame.normals * np.linalg.norm(sums, axis=2, keepdims=True), sums
    if frame.features is not None:
        images["features"] = (
            frame.features,
            expected.blend(np.vstack([each.attributes["trial"] for each in scenes])),
        )
    instances, indices = np.where(expected.surface < 0, -1, np.divmod(expected.surface, len(scenes[0])))
    if frame.instance is not None:
        surfaces["instance"] = frame.instance == instances
    if frame.index is not None:
        surfaces["index"] = frame.index == indices
    for name, is_right in surfaces.items():
        if is_right.mean() < MIN_SURFACE_AGREEMENT:
            return f"a known picture has the wrong {name} at {1 - is_right.mean():.0%} of its pixels"
    return _verdict(images)


def _try_contributions(
    engine: GpuEngine, camera: Camera, group: ContributionGroup, expected: Reference
) -> str:
    weights = np.ones((camera.height, camera.width, group.channels), np.float32)
    if group.is_weighted:
        weights[:] = np.random.default_rng(0).normal(size=weights.shape)
    view = WeightedView(camera, weights if group.is_weighted else None)
    found = engine.contributions(iter([view]), group.channels)
    totals = np.vstack([each.total for each in found]), np.einsum("yxn,yxc->nc", expected.weights, weights)
    peaks = np.concatenate([each.peak for each in found]), expected.weights.max(axis=(0, 1))
    return _verdict({"contributions": totals, "peaks": peaks})


def _verdict(images: dict[str, tuple[NDArray[Any], NDArray[Any]]]) -> str:
    """Return trust.RIGHT, or the first fault. `images` has a drawn and an expected array for each output."""
    for name, (drawn, expected) in images.items():
        error = np.mean(((drawn - expected) / max(1, np.abs(expected).max())) ** 2)
        psnr = -10 * math.log10(max(error, 1e-12)) if np.isfinite(error) else 0
        if psnr < MIN_PSNR:
            return f"a known picture has {psnr:.0f} dB in its {name}"
    return trust.RIGHT
