"""The scenes of `splatview render` through time: still ones, moving ones, and sequences of numbered files."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

import numpy as np

import splatview as sv

from .. import io
from ..common.threads import ThreadPool
from ..io.sequences import sequence_files
from ..levels import Scene
from . import options
from .messages import UsageError, warn
from .record import checksum, fingerprint

# What each scene shows in one view: its time if it moves, a file's place if it is a sequence, or else None.
Moment = tuple[float | None, ...]

MOVING_SCENE_FRAMES = 60  # Its file gives a span of time, but no length in seconds.


class Playback:
    """The command's scenes, loaded, and the moments at which they can be drawn.

    Attributes:
        scenes: A scene for each FILE. For a sequence it is the one file that is drawn first.
        sequences: The files of each sequence, by its place among the scenes.
    """

    def __init__(self, args: Namespace) -> None:
        self._args = args
        found = enumerate(map(sequence_files, args.files))
        self.sequences = {place: files for place, files in found if files}
        if self.sequences and args.cluster:
            raise UsageError("--cluster sends its workers one scene, so it cannot play numbered files")
        self._loaded = {place: self._single_file(files) for place, files in self.sequences.items()}
        paths = [self._loaded.get(place, path) for place, path in enumerate(args.files)]
        self.scenes: list[Scene] = [self._load(path) for path in paths]
        motions = {place: getattr(scene, "motion", None) for place, scene in enumerate(self.scenes)}
        self._spans = {
            place: motion.span for place, motion in motions.items() if motion and place not in self.sequences
        }
        self._check_time()

    @property
    def changes(self) -> bool:
        """Whether any scene moves or is a sequence."""
        return bool(self.sequences or self._spans)

    @property
    def natural_frames(self) -> int:
        """The length of a film from a still camera: a frame for each file of the longest sequence."""
        return max(map(len, self.sequences.values()), default=MOVING_SCENE_FRAMES)

    def single_moment(self) -> Moment:
        """Return the moment of --time, or else the middle one."""
        time = self._args.time
        if time is None and self._spans:
            time = sum(self._span()) / 2
        places = {place: files.index(self._single_file(files)) for place, files in self.sequences.items()}
        return self._moment(time, places)

    def film_moments(self, count: int) -> list[Moment]:
        """Spread the scenes' whole time evenly over `count` frames."""
        if count == 1:
            return [self.single_moment()]
        times = np.linspace(*self._span(), count).tolist()
        return [
            self._moment(
                time, {place: frame * len(files) // count for place, files in self.sequences.items()}
            )
            for frame, time in enumerate(times)
        ]

    def samples(self, moments: Sequence[Moment]) -> list[sv.Splats]:
        """Return still splats that stand for the scenes at these moments, for a camera to frame."""
        samples = []
        for moment in moments:
            scenes = []
            for place, scene in enumerate(self.scenes):
                if place in self.sequences and self._file_at(place, moment) != self._loaded[place]:
                    scene = self._load(self._file_at(place, moment))
                scenes.append(scene.at(moment[place]) if isinstance(scene, sv.Splats) else scene)
            samples += options.upright_samples(scenes)
        return samples

    def fingerprint(self) -> str:
        """Return a digest of what the scenes hold, which is the same wherever their files are."""
        contents: list[object] = []
        for place, scene in enumerate(self.scenes):
            if place in self.sequences:
                contents.append([checksum(file) for file in self.sequences[place]])
            elif isinstance(scene, sv.Levels):  # Streamed levels may be too large to read whole.
                contents.append((checksum(io.resolve(self._args.files[place])), scene.sample))
            else:
                contents.append(scene)
        return fingerprint(contents)

    def cameras(
        self, renderer: sv.Renderer, views: Sequence[tuple[sv.Camera, Moment]]
    ) -> list[sv.Camera] | Iterator[sv.Camera]:
        """Return the views' cameras for `capture_many`. Taking one sets the scenes to its moment."""
        if not self.sequences:
            return timed_cameras(renderer, views)
        return self._cameras_with_files(renderer, views)

    def _cameras_with_files(
        self, renderer: sv.Renderer, views: Sequence[tuple[sv.Camera, Moment]]
    ) -> Iterator[sv.Camera]:
        """The files of the next view are read on a thread while this one is drawn."""
        shown = dict(self._loaded)
        reader = ThreadPool(1)

        def start_reading(moment: Moment) -> dict[int, Future[Scene]]:
            reads = {}
            for place in self.sequences:
                if (file := self._file_at(place, moment)) != shown[place]:
                    reads[place] = reader.submit(self._load, file)
                    shown[place] = file
            return reads

        reads = start_reading(views[0][1])
        for number, (camera, moment) in enumerate(views, start=1):
            for place, read in reads.items():
                renderer.instances[place].update(read.result())
            reads = start_reading(views[number][1]) if number < len(views) else {}
            for place in self._spans:
                renderer.instances[place].time = moment[place]
            yield camera

    def _load(self, path: str | Path) -> Scene:
        return options.open_scene(path, self._args, stream=bool(self._args.budget))

    def _moment(self, time: float | None, file_places: dict[int, int]) -> Moment:
        return tuple(
            time if place in self._spans else file_places.get(place) for place in range(len(self.scenes))
        )

    def _file_at(self, place: int, moment: Moment) -> Path:
        return self.sequences[place][int(moment[place] or 0)]

    def _single_file(self, files: list[Path]) -> Path:
        """Return the file of --time, or else the middle one."""
        time = self._args.time
        if time is None:
            return files[len(files) // 2]
        if time % 1 or not 0 <= time < len(files):
            raise UsageError(
                f"--time is a file's place in the sequence, from 0 to {len(files) - 1}; got {time:g}"
            )
        return files[int(time)]

    def _span(self) -> tuple[float, float]:
        """Moving scenes share one clock, which runs from the earliest start to the latest end."""
        spans = self._spans.values()
        return min((first for first, _ in spans), default=0), max((last for _, last in spans), default=0)

    def _check_time(self) -> None:
        time, (first, last) = self._args.time, self._span()
        if self._args.frames and not self.changes:
            raise UsageError("--frames needs a scene that moves, or a folder of numbered files")
        if time is not None and not self.changes:
            warn("--time is for a scene that moves or a folder of numbered files, and is not used")
        elif time is not None and self._spans and not first <= time <= last:
            warn(f"--time {time:g} is outside the scene's own time, which runs from {first:g} to {last:g}")


def timed_cameras(
    renderer: sv.Renderer, views: Sequence[tuple[sv.Camera, Moment]]
) -> list[sv.Camera] | Iterator[sv.Camera]:
    """Do what `Playback.cameras` does for scenes without a sequence, which is all that a cluster draws."""

    def set_times(moment: Moment) -> None:
        for instance, time in zip(renderer.instances, moment, strict=True):
            if time is not None:
                instance.time = time

    def one_by_one() -> Iterator[sv.Camera]:
        for camera, moment in views:
            set_times(moment)
            yield camera

    if len({moment for _, moment in views}) > 1:
        return one_by_one()
    set_times(views[0][1])
    return [camera for camera, _ in views]  # `capture_many` draws the neighbours of a list in one pass.
