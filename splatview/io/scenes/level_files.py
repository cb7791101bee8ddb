"""Opening and saving levels of detail."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...errors import FormatError
from ...levels import Levels
from ...splats import Splats
from ..diagnosis import naming
from . import saving, sog_tree, streamed_sog_writer
from .detection import identify, scene_file
from .formats import FORMATS, named_by
from .writer import SaveRequest

PathLike = str | os.PathLike[str]
Callback = Callable[[float], None]


def has_levels(path: PathLike) -> bool:
    """Return whether `load_levels` opens this path. What is wrong with a path is left for `load` to say."""
    with suppress(FormatError, OSError):
        return FORMATS[identify(scene_file(Path(os.path.expanduser(path))))].read_levels is not None
    return False


def load_levels(path: PathLike) -> Levels:
    """Open a scene that has levels of detail. Its splats are read when a frame needs them.

    Args:
        path: A streamed SOG's `lod-meta.json`, an XGRIDS `.lcc` or `.lcc2` file, or the folder of one.

    Returns:
        The levels. They keep no file open, and can be pickled.

    Raises:
        FormatError: The file is damaged, is over a limit, or has no levels.
        OSError: The file cannot be opened.
    """
    given = Path(os.path.expanduser(path))
    with naming(given):
        file = scene_file(given)
    with naming(file):
        # To identify a city's tree by its content would take as long as to read it.
        name = "streamed SOG" if file.name == sog_tree.NAME else identify(file)
        if (read_levels := FORMATS[name].read_levels) is None:
            raise FormatError(f"it is {name}, which has no levels; make them with Levels.build(load(path))")
        return read_levels(file)


def save_levels(
    scene: Levels | Splats, path: PathLike, *, lossy: bool = False, progress: Callback | None = None
) -> None:
    """Write a streamed SOG. Levels are built first for `Splats`. See `Levels.save`."""
    folder, request = _folder_for(path), SaveRequest(progress, lossy=lossy)
    if isinstance(scene, Levels) and streamed_sog_writer.update_settings(scene, folder):
        request.report(1)
        return
    # Attributes and a PLY's other elements lie with the splats, so one splat is read to learn of them.
    example = scene if isinstance(scene, Splats) else scene[:1]
    lost = saving.losses(example, streamed_sog_writer.HOLDS)
    with naming(os.fspath(path)):
        saving.protect_input(example, folder / sog_tree.NAME, lost, request)
    # Before the work, so that a program that makes warnings errors keeps its old scene.
    for message in lost.values():
        warnings.warn(f"{os.fspath(path)}: {message}", stacklevel=3)
    if isinstance(scene, Splats):
        scene = Levels.build(scene.at(), progress=request.part(0, 0.4).report)
        request = request.part(0.4, 1)
    with naming(os.fspath(path)):
        streamed_sog_writer.write(scene, folder, request)
    for message in dict.fromkeys(request.warnings):
        warnings.warn(f"{os.fspath(path)}: {message}", stacklevel=3)
    request.report(1)


def _folder_for(path: PathLike) -> Path:
    """Return the folder that a name stands for. The name of another kind of file is refused."""
    given = Path(os.path.expanduser(path))
    if given.name.lower() == sog_tree.NAME:
        return given.parent
    names_a_file = named_by(given) is not None or given.suffix.lower() == ".json"
    if given.is_file() or (names_a_file and not given.is_dir()):
        raise ValueError(f"{given}: levels are saved in a folder, or as {sog_tree.NAME} in one")
    return given
