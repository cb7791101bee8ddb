"""The files on show: opened, dropped on the window, or read again when a trainer rewrites them."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import io
from ..common.attributes import NoTypos
from ..errors import FormatError
from ..levels import Levels, Scene, outline
from ..render import Instance, Renderer
from ..splats import Splats
from .jobs import Change, Jobs
from .messages import FAULTS, Messages, message_of
from .sequence import Player, in_order, numbered_scenes
from .watching import Watch, stamp_of

PathLike = str | os.PathLike[str]
Load = Callable[[Path], Scene]
OnOpen = Callable[[list[Path], list[Splats]], None]

WATCH_INTERVAL = 0.5  # seconds between looks at the files
BUDGETS = {"discrete": 3_000_000, "cpu": 250_000}  # by the kind of adapter
OTHER_BUDGET = 1_500_000


@dataclass
class Source(NoTypos):
    """A scene and where it came from."""

    name: str
    path: Path | None = None
    watch: Watch | None = None
    splats: Scene | None = None  # until it is uploaded
    instance: Instance | None = None
    frames: Sequence[Path] = ()  # of a sequence


def open_scene(path: Path) -> Scene:
    return io.load_levels(path) if io.has_levels(path) else io.load(path)


def sensible_budget(renderer: Renderer) -> int | None:
    """What suits the adapter, over and above the plain splats. Without levels there is none."""
    scenes = [instance.splats for instance in renderer.instances]
    plain = [len(scene) for scene in scenes if not isinstance(scene, Levels)]
    return sum(plain) + BUDGETS.get(renderer.adapter.kind, OTHER_BUDGET) if len(plain) < len(scenes) else None


def read_source(path: PathLike, load: Load, *, wait: bool = False) -> Source:
    """Load a file, or the first of a folder of numbered files.

    With wait, one that exists but cannot be read yet is left for the watcher.
    """
    file = Path(os.path.expanduser(path))
    if file.is_dir() and not stamp_of(file) and numbered_scenes(file):
        return read_sequence([file], load)
    source = Source(Path(os.path.abspath(file)).name, file, watch := Watch(file))
    try:
        source.splats = load(file)
    except FAULTS:
        if not (wait and file.exists()):
            raise
        watch.read = None
    return source


def read_sequence(paths: Sequence[PathLike], load: Load) -> Source:
    """Load the first of some numbered files, or of those in one folder."""
    given = in_order(Path(os.path.expanduser(path)) for path in paths)
    frames = numbered_scenes(given[0]) if len(given) == 1 and given[0].is_dir() else given
    if len(frames) < 2:
        raise FormatError(
            "a sequence needs two or more numbered scene files, such as frame_1.ply and frame_2.ply"
        )
    for frame in frames:
        frame.stat()  # a mistyped name is better told now
    name = Path(os.path.abspath(frames[0])).parent.name
    return Source(name, given[0], splats=load(frames[0]), frames=frames)


class SceneFiles(NoTypos):
    """Opening replaces what was opened before. Instances that the host added itself are left alone."""

    watch: bool
    load: Load
    on_open: OnOpen
    sources: list[Source]
    player: Player

    def __init__(self, renderer: Renderer, messages: Messages, redraw: Change, on_open: OnOpen) -> None:
        self.watch = False
        self.load = open_scene
        self.on_open = on_open
        self.sources = []
        self._renderer, self._messages, self._redraw = renderer, messages, redraw
        self.player = Player(self._read_frame, self._show_frame)
        self._reader = Jobs(messages)
        self._next_look = 0.0
        self._own_budget: int | None = None

    def open(self, *paths: PathLike) -> None:
        """Show these files. A bad one raises, and the scene stays as it was."""
        self.show([read_source(path, self.load, wait=self.watch) for path in paths])

    def open_sequence(self, *paths: PathLike) -> None:
        """Show the first of these numbered files, or of those in a folder, and give player the rest."""
        self.show([read_sequence(paths, self.load)])

    def drop(self, paths: Sequence[PathLike]) -> None:
        """Show these files once they are read, in the background. A bad one gives a message."""

        def read() -> list[Change]:
            sources = [read_source(path, self.load) for path in paths]
            return [partial(self.show, sources), partial(self._messages.say, "")]

        self._messages.say(f"Loading {', '.join(Path(path).name for path in paths)}", seconds=3600)
        self._reader.start(read)

    def show(self, sources: list[Source]) -> None:
        """Put scenes that are already read in place of the present ones, all or none."""
        scenes = [source.splats for source in sources if source.splats is not None]
        try:
            for source in sources:
                self._upload(source)
        except BaseException:
            self._remove(sources)
            raise
        self._remove(self.sources)
        self.sources = sources
        self._fit_budget()
        self.player.reset(max((len(source.frames) for source in sources), default=0), scenes)
        self.on_open([source.path for source in sources if source.path], list(map(outline, scenes)))
        self._redraw()

    @property
    def waiting(self) -> str:
        """Words for the paths that hold no scene yet."""
        awaited = [str(source.path) for source in self.sources if source.instance is None]
        return f"Waiting for a scene in {', '.join(awaited)}" if awaited else ""

    def tend(self) -> None:
        """Take in what the reading thread has finished, and set it to look for changes."""
        self._reader.tend()
        if self.watch and not self._reader.pending and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + WATCH_INTERVAL
            self._reader.start(partial(self._look, self.sources))

    def close(self) -> None:
        self._reader.cancel()
        self.player.reset(0, [])

    def _read_frame(self, index: int) -> list[Scene]:
        """A shorter sequence rests on its last frame."""
        return [self.load(s.frames[min(index, len(s.frames) - 1)]) for s in self.sources if s.frames]

    def _show_frame(self, scenes: list[Scene]) -> None:
        for source, splats in zip((s for s in self.sources if s.frames), scenes, strict=True):
            source.splats = splats
            self._upload(source)
        self._redraw()

    def _look(self, sources: list[Source]) -> list[Change]:
        changes: list[Change] = []
        for source in sources:
            if not (source.path and source.watch) or (stamp := source.watch.news()) is None:
                continue
            try:
                change = partial(self._renew, source, self.load(source.path), stamp[0][0] if stamp else "")
            except FAULTS as error:
                change = partial(self._messages.report, f"Waiting for a whole file. {message_of(error)}")
            if stamp_of(source.path) == stamp:  # or else the writer was still at it
                source.watch.read = stamp
                changes.append(change)
        return changes

    def _renew(self, source: Source, splats: Scene, file: str) -> None:
        first = not any(other.instance for other in self.sources)
        source.splats = splats
        self._upload(source)
        self._fit_budget()
        self._redraw()
        if first and source.path:
            self.on_open([source.path], [outline(splats)])
        self._messages.report(f"Loaded {file}: {len(splats):,} splats")

    def _fit_budget(self) -> None:
        """A budget that someone else has set stands."""
        if self._renderer.budget == self._own_budget:
            self._renderer.budget = self._own_budget = sensible_budget(self._renderer)

    def _upload(self, source: Source) -> None:
        splats, source.splats = source.splats, None
        if splats is None:
            return
        if source.instance and source.instance in self._renderer.instances:
            source.instance.update(splats)
        else:
            source.instance = self._renderer.add(splats)

    def _remove(self, sources: list[Source]) -> None:
        for source in sources:
            if source.instance and source.instance in self._renderer.instances:
                self._renderer.remove(source.instance)
