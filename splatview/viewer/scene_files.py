"""The files in the viewer: opened, dropped on the window, or read again when a trainer rewrites them."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import io
from ..errors import FormatError
from ..io.sequences import in_numeric_order, numbered_scenes, sequence_files
from ..levels import Levels, Scene, sample_of
from ..render import Instance, Renderer
from ..splats import Splats, upright_transforms
from .jobs import Callback, Jobs
from .messages import EXPECTED_ERRORS, Messages, message_of
from .sequence import Player
from .watching import Watch, stamp_of

PathLike = str | os.PathLike[str]
LoadScene = Callable[[Path], Scene]
OnOpen = Callable[[list[Path], list[Splats]], None]

WATCH_INTERVAL = 0.5  # Seconds between two looks at the files.
# The splats of streamed scenes that a frame may hold, by the kind of adapter.
BUDGETS = {"discrete": 3_000_000, "cpu": 250_000}
DEFAULT_BUDGET = 1_500_000
# A moving scene's file gives a span of time, but no length in seconds. The count is odd, so that the middle
# of the span, where such a scene opens, is a frame.
MOVING_SCENE_FRAMES = 61


@dataclass(slots=True)
class Source:
    """A scene and where it came from. `Source(name, splats=splats)` stands for a scene that has no file.

    Attributes:
        name: What the title and the panel call the scene.
        path: The file or folder that it was read from.
        watch: The state of following that path for changes.
        splats: The scene, until it is given to the renderer.
        instance: The scene in the renderer, from then on.
        frames: The files of a sequence, in order.
        is_overwritten: Whether the viewer has saved over the file, which then holds another scene.
    """

    name: str
    path: Path | None = None
    watch: Watch | None = None
    splats: Scene | None = None
    instance: Instance | None = None
    frames: Sequence[Path] = ()
    is_overwritten: bool = False


def open_scene(path: Path) -> Scene:
    """Open a scene as levels if it has them, and otherwise whole."""
    return io.load_levels(path) if io.has_levels(path) else io.load(path)


def sensible_budget(renderer: Renderer) -> int | None:
    """Return a budget that suits the adapter, on top of the plain splats. Without levels there is none."""
    scenes = [instance.splats for instance in renderer.instances]
    plain_counts = [len(scene) for scene in scenes if not isinstance(scene, Levels)]
    if len(plain_counts) == len(scenes):
        return None
    return sum(plain_counts) + BUDGETS.get(renderer.adapter.kind, DEFAULT_BUDGET)


def read_source(path: PathLike, load: LoadScene, *, wait: bool = False) -> Source:
    """Load a scene, or the first of a folder of numbered files.

    With `wait`, a path that exists but cannot be read yet gives a source with no splats, to be watched.
    """
    file = Path(os.path.expanduser(path))
    if sequence_files(file):
        return read_sequence([file], load)
    watch = Watch(file)
    source = Source(Path(os.path.abspath(file)).name, file, watch)
    try:
        source.splats = load(file)
    except EXPECTED_ERRORS:
        if not (wait and file.exists()):
            raise
        watch.last_read = None
    return source


def read_sequence(paths: Sequence[PathLike], load: LoadScene) -> Source:
    """Load the first of some numbered files, or of the numbered files in one folder."""
    given = in_numeric_order(Path(os.path.expanduser(path)) for path in paths)
    frames = numbered_scenes(given[0]) if len(given) == 1 and given[0].is_dir() else given
    if len(frames) < 2:
        raise FormatError(
            "a sequence needs two or more numbered scene files, such as frame_1.ply and frame_2.ply"
        )
    for frame in frames:
        frame.stat()  # A mistyped name is better reported now than when its turn comes.
    name = Path(os.path.abspath(frames[0])).parent.name
    return Source(name, given[0], splats=load(frames[0]), frames=frames)


class SceneFiles:
    """The files that a viewer shows, as `viewer.files`.

    Opening files replaces those that were opened before. Instances that your program added are left alone.

    Args:
        renderer: The renderer that the scenes go into.
        messages: Where news of the files is shown.
        redraw: A function that asks for a frame.

    Attributes:
        watch: Whether a file is read again when it changes.
        player: The player of a sequence.
        sources: The scenes that are open.
        load: The function that reads a path.
        loads_as_stored: Whether `load` gives the scene that `splatview render` reads with no options.
        on_open: A function that is called with the paths and a sample of each scene, after they are opened.
    """

    __slots__ = (
        "_messages",
        "_next_look",
        "_own_budget",
        "_reader",
        "_redraw",
        "_renderer",
        "load",
        "loads_as_stored",
        "on_open",
        "player",
        "sources",
        "watch",
    )

    def __init__(self, renderer: Renderer, messages: Messages, redraw: Callback, on_open: OnOpen) -> None:
        self.watch = False
        self.load: LoadScene = open_scene
        self.loads_as_stored = True
        self.on_open = on_open
        self.sources: list[Source] = []
        self.player = Player(self._read_frame, self._show_frame)
        self._renderer = renderer
        self._messages = messages
        self._redraw = redraw
        self._reader = Jobs(messages)
        self._next_look = 0.0
        self._own_budget: int | None = None

    def open(self, *paths: PathLike) -> None:
        """Load files and show them together, all the same way up as the first.

        Args:
            *paths: Scene files, training folders or folders of numbered files.

        Raises:
            FormatError: A file is damaged or is no scene. The viewer keeps what it had.
            OSError: A file cannot be read.
        """
        self.show([read_source(path, self.load, wait=self.watch) for path in paths])

    def open_sequence(self, *paths: PathLike) -> None:
        """Show the first of some numbered files, and let `player` play the rest.

        Args:
            *paths: Two or more scene files, or one folder of them.

        Raises:
            FormatError: There are too few files, or the first is damaged.
            OSError: A file does not exist.
        """
        self.show([read_sequence(paths, self.load)])

    def drop(self, paths: Sequence[PathLike]) -> None:
        """Load files in the background, and show them once all are read. A bad one gives a message.

        Args:
            paths: What `open` takes.
        """

        def read() -> list[Callback]:
            sources = [read_source(path, self.load) for path in paths]
            return [partial(self.show, sources), partial(self._messages.say, "")]

        self._messages.say(f"Loading {', '.join(Path(path).name for path in paths)}", seconds=3600)
        self._reader.start(read)

    def show(self, sources: list[Source]) -> None:
        """Show scenes that are already in memory, in place of the present ones.

        Args:
            sources: The scenes, with their names.

        Raises:
            DeviceError: They do not fit the device. The viewer keeps what it had.
        """
        scenes = [source.splats for source in sources if source.splats is not None]
        try:
            for source in sources:
                self._upload(source, sources)
        except BaseException:
            self._remove(sources)
            raise
        self._remove(self.sources)
        self.sources = sources
        self._fit_budget()
        self.player.reset(max((len(source.frames) for source in sources), default=0), scenes)
        self.player.span = None
        self.follow_motion()
        paths = [source.path for source in sources if source.path]
        self.on_open(paths, [sample_of(scene) for scene in scenes])
        self._redraw()

    def follow_motion(self) -> None:
        """Have `player` play the renderer's moving scenes, whoever added them, along with any sequence."""
        spans = list(self._motion_spans().values())
        span = (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None
        if span == self.player.span:
            return
        self.player.span = span
        if not any(source.frames for source in self.sources):
            count = MOVING_SCENE_FRAMES if span else 0
            self.player.reset(count, [], count // 2)

    def file_of(self, instance: Instance) -> Path | None:
        """Return the path from which `splatview render` would read just what this instance holds, if any.

        Args:
            instance: One of the renderer's instances.
        """
        for source in self.sources:
            if source.instance is instance and self.loads_as_stored and not source.is_overwritten:
                return _frame_file(source, self.player.shown) if source.frames else source.path
        return None

    @contextmanager
    def overwriting(self, path: Path) -> Iterator[Path]:
        """Keep the viewer's own save from being loaded again, which would apply every edit a second time.

        Args:
            path: The file that the block writes.

        Yields:
            The same path.
        """
        watches = []
        for source in self.sources:
            stamp = stamp_of(source.path) if source.path else ()
            if source.watch and stamp and os.path.realpath(stamp[0][0]) == os.path.realpath(path):
                source.is_overwritten = source.watch.is_paused = True
                watches.append((source.watch, source.path or path))
        try:
            yield path
        finally:
            for watch, watched_path in watches:
                watch.last_read, watch.is_paused = stamp_of(watched_path), False

    @property
    def waiting(self) -> str:
        """A message that names the watched paths that hold no scene yet, or else an empty string."""
        awaited = [str(source.path) for source in self.sources if source.instance is None]
        return f"Waiting for a scene in {', '.join(awaited)}" if awaited else ""

    def tick(self) -> None:
        """Show what the background thread has read, and have it look for changed files."""
        self._reader.tick()
        if self.watch and not self._reader.pending and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + WATCH_INTERVAL
            self._reader.start(partial(self._read_changed, self.sources))

    def close(self) -> None:
        """Stop reading in the background."""
        self._reader.cancel()
        self.player.reset(0, [])

    def _read_frame(self, index: int) -> list[Scene]:
        return [self.load(_frame_file(source, index)) for source in self.sources if source.frames]

    def _show_frame(self, scenes: list[Scene]) -> None:
        sequences = [source for source in self.sources if source.frames]
        for source, splats in zip(sequences, scenes, strict=True):
            source.splats = splats
            self._upload(source, self.sources)
        for instance in self._motion_spans():
            instance.time = self.player.time
        self._redraw()

    def _motion_spans(self) -> dict[Instance, tuple[float, float]]:
        motions = {
            instance: getattr(instance.splats, "motion", None) for instance in self._renderer.instances
        }
        return {instance: motion.span for instance, motion in motions.items() if motion is not None}

    def _read_changed(self, sources: list[Source]) -> list[Callback]:
        callbacks: list[Callback] = []
        for source in sources:
            if source.path is None or source.watch is None:
                continue
            stamp = source.watch.finished_change()
            if stamp is None:
                continue
            try:
                file = stamp[0][0] if stamp else ""
                callback = partial(self._show_changed, source, self.load(source.path), file)
            except EXPECTED_ERRORS as error:
                callback = partial(self._messages.report, f"Waiting for a whole file. {message_of(error)}")
            if stamp_of(source.path) == stamp:  # Otherwise the writer was still at work.
                source.watch.last_read = stamp
                callbacks.append(callback)
        return callbacks

    def _show_changed(self, source: Source, splats: Scene, file: str) -> None:
        is_first_scene = not any(other.instance for other in self.sources)
        source.splats, source.is_overwritten = splats, False
        self._upload(source, self.sources)
        self._fit_budget()
        self._redraw()
        if is_first_scene and source.path:
            self.on_open([source.path], [sample_of(splats)])
        self._messages.report(f"Loaded {file}: {len(splats):,} splats")

    def _fit_budget(self) -> None:
        """Set a budget for streamed scenes, unless the user or the program has set one."""
        if self._renderer.budget == self._own_budget:
            self._renderer.budget = self._own_budget = sensible_budget(self._renderer)

    def _upload(self, source: Source, siblings: list[Source]) -> None:
        """Hand a source's splats to the renderer, the same way up as the first sibling that is there."""
        splats, source.splats = source.splats, None
        if splats is None:
            return
        present = self._renderer.instances
        if source.instance and source.instance in present:
            source.instance.update(splats)
            return
        shown = [other.instance.splats for other in siblings if other.instance and other.instance in present]
        source.instance = self._renderer.add(splats, upright_transforms([*shown[:1], splats])[-1])

    def _remove(self, sources: list[Source]) -> None:
        for source in sources:
            if source.instance and source.instance in self._renderer.instances:
                self._renderer.remove(source.instance)


def _frame_file(source: Source, index: int) -> Path:
    """Return a frame of a sequence. One that is shorter than another stays at its last frame."""
    return source.frames[min(index, len(source.frames) - 1)]
