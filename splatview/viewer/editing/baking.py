"""Turning the edited objects into plain splats, to be saved or to be framed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...camera import Matrix, framing
from ...edit import adjust_colors
from ...errors import SplatviewError
from ...levels import Levels, Scene, sample_of
from ...splats import Splats
from .masks import Mask, in_box
from .objects import Box, SceneObject, SceneObjects

MAX_BAKED_SPLATS = 30_000_000  # Of one streamed scene, which has to fit in memory to be saved.
MAX_SAMPLED_OBJECTS = 500
NO_SPLATS = Splats.from_colors([[0, 0, 0]], [[1, 0, 0, 0]], [[0, 0, 0]], [0], [[0, 0, 0]])[:0]


class Snapshot(NamedTuple):
    """An object as it is at one moment. It is safe to hand to another thread."""

    splats: Scene
    transform: Matrix
    crop: Box | None
    tint: tuple[float, ...]
    left_out: Mask | None

    @classmethod
    def of(cls, item: SceneObject, *, keep_hidden: bool = False) -> "Snapshot":
        instance, splats = item.instance, item.splats
        left_out = item.deleted if keep_hidden else instance.hidden
        return cls(splats, instance.transform, instance.crop, instance.tint, left_out)

    @property
    def is_moved(self) -> bool:
        return not np.array_equal(self.transform, np.eye(4))

    @property
    def is_tinted(self) -> bool:
        return self.tint != (1, 1, 1, 1)

    def kept_splats(self, stride: int = 1) -> Splats:
        """Return the splats that are drawn, or every `stride`-th of them, in their own coordinates."""
        splats = self._finest_level(self.splats) if isinstance(self.splats, Levels) else self.splats
        if stride > 1:
            splats = splats[::stride]
        if self.left_out is not None:
            splats = splats[~self.left_out[::stride]]
        return splats if self.crop is None else splats[in_box(splats.means, self.crop)]

    def baked(self) -> Splats:
        """Return splats that give the object's picture with no further settings."""
        splats = self.kept_splats()
        if self.is_tinted:
            splats = adjust_colors(splats, tint=self.tint)
        return splats.transformed(self.transform) if self.is_moved else splats

    def _finest_level(self, levels: Levels) -> Splats:
        """Read the finest splats of the leaves that the crop box touches."""
        low, high = self.crop or (-np.inf, np.inf)
        leaves = np.flatnonzero(((levels.bounds[:, 1] >= low) & (levels.bounds[:, 0] <= high)).all(axis=1))
        count = levels.range_counts[0, leaves].sum()
        if count > MAX_BAKED_SPLATS:
            raise SplatviewError(
                f"Crop it first: {count:,} streamed splats are over the limit of {MAX_BAKED_SPLATS:,}"
            )
        return levels[levels.rows_of(leaves)]


def bake(snapshots: Iterable[Snapshot], up: Matrix) -> list[Splats]:
    """Return the fewest scenes that give the picture of these objects.

    One scene has one kernel and one screen filter, so objects that differ in those stay apart.
    """
    groups: dict[tuple[object, ...], list[Splats]] = {}
    for snapshot in snapshots:
        splats = replace(snapshot.baked(), up=tuple(up))
        if len(splats):
            groups.setdefault((splats.kernel, splats.blur, splats.antialiased), []).append(splats)
    if not groups:
        raise SplatviewError("There is nothing to save: no splat is visible")
    return [_joined(scenes) for scenes in groups.values()]


def bake_into_one(snapshots: Iterable[Snapshot], up: Matrix) -> Splats:
    """Return one scene that gives the picture of these objects, or raise if no one scene can."""
    scenes = bake(snapshots, up)
    return scenes[0] if len(scenes) == 1 else _joined(scenes)


def _joined(scenes: list[Splats]) -> Splats:
    try:
        return Splats.concatenate(scene.in_color_space(scenes[0].color_space) for scene in scenes)
    except ValueError as error:
        raise SplatviewError(f"Hide some objects, and save them in turn: {error}") from error


def world_sample(objects: SceneObjects) -> Splats:
    """Return a few round splats in world space, from which to judge the visible scene's place and size."""
    visible = objects.visible()
    snapshots = [Snapshot.of(item) for item in visible[:: len(visible) // MAX_SAMPLED_OBJECTS + 1]]
    snapshots = [snapshot._replace(splats=sample_of(snapshot.splats)) for snapshot in snapshots]
    stride = max(1, sum(len(snapshot.splats) for snapshot in snapshots) // framing.SAMPLE_SIZE)
    scenes = []
    for snapshot in snapshots:
        splats, matrix = snapshot.kept_splats(stride).at(), snapshot.transform
        moved = replace(
            splats,
            means=(splats.means @ matrix[:3, :3].T).astype(np.float32),
            scales=splats.scales * np.linalg.norm(matrix[:3, :3], 2),
            origin=tuple(matrix[:3] @ [*splats.origin, 1]),
        )
        scenes.append(moved)
    return framing.sample_of(scenes or [NO_SPLATS])
