"""Reading a streamed SOG: one whole level, or its tree with the chunks left for when they are needed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...errors import FormatError
from ...levels import Chunk, Levels
from ...splats.transform import rotate_in_place
from ..companions import relative_name
from ..diagnosis import naming
from . import sog
from .chunk_files import StoredChunk, check_chunk_count, check_level, with_environment
from .draft import Draft
from .request import Request
from .sog_tree import SogTree

USUAL_DEGREE = 3  # It is assumed if no chunk can be read.


def read(path: Path, request: Request) -> Draft:
    """Read the level that the request names, and the environment."""
    tree = SogTree(path)
    check_level(request.level, tree.level_count)
    counts = zip(tree.chunk_names, tree.needed_counts(request.level), strict=True)
    needed = {name: count for name, count in counts if count}
    request.admit_count(sum(needed.values()))
    if tree.environment:
        needed.setdefault(tree.environment, 0)
    with tree.manifest.reading_chunks():
        files = {name: tree.manifest.folder.locate(name) for name in needed}
        draft = _read_chunks(files, needed, request)
    rotate_in_place(draft, tree.turn.T)
    draft.settings |= tree.settings
    return draft


def _read_chunks(files: dict[str, Path], needed: dict[str, int], request: Request) -> Draft:
    """Read whole chunks, once the sizes that they all declare have passed the request's limits."""
    request.include(*files.values())
    surveys = []
    for name, file in files.items():
        with naming(f"chunk {name!r}"):
            surveys.append(sog.survey(file, request))
            check_chunk_count(surveys[-1].count, needed[name])
    counts = [survey.count for survey in surveys]
    request.admit(sum(counts), max((survey.degree for survey in surveys), default=0))

    parts = []
    for (name, file), step in zip(files.items(), request.split(counts), strict=True):
        with naming(f"chunk {name!r}"):
            parts.append(sog.read(file, step))
    return Draft.join(parts)


class SogChunks:
    """The chunks of a streamed SOG, each read when it is asked for. The environment is the last."""

    def __init__(self, tree: SogTree) -> None:
        self.manifest, self._turn = tree.manifest, tree.turn
        self._names = list(tree.chunk_names)
        self._needed_counts = tree.needed_counts()
        self.environment: sog.Survey | None = None
        if tree.environment:
            self._names.append(tree.environment)
        for name in self._names:
            relative_name(name)  # It refuses a name outside the folder. Links are checked when they are read.
        if tree.environment:
            # A damaged environment counts as one splat, so that a frame asks for it and reports the fault.
            self.environment = self.survey(-1) or sog.Survey(1, 0, {})
            self._needed_counts.append(self.environment.count)

    def __getitem__(self, number: int) -> Chunk:
        with self._opened(number) as (file, request):
            stored = sog.unpack(file, request)
            check_chunk_count(stored.count, self._needed_counts[number])
        return StoredChunk(stored, turn=self._turn)

    def survey(self, number: int) -> sog.Survey | None:
        """Return what a chunk declares, or None if it is damaged. Reading its splats reports that."""
        with suppress(FormatError), self._opened(number) as (file, request):
            return sog.survey(file, request)
        return None

    @contextmanager
    def _opened(self, number: int) -> Iterator[tuple[Path, Request]]:
        name = self._names[number]
        with self.manifest.streaming(), naming(f"chunk {name!r}"):
            file, request = self.manifest.folder.locate(name), Request()
            request.include(file)
            yield file, request


def read_levels(path: Path) -> Levels:
    """Open the tree. Only the JSON of the environment and of one chunk is read, for degree and settings."""
    tree = SogTree(path)
    ranges, bounds = tree.checked_ranges(), tree.bounds()
    chunks = SogChunks(tree)
    range_chunks, _, range_counts = ranges
    chunks_in_use = dict.fromkeys(range_chunks[range_counts > 0].tolist())
    surveys = filter(None, map(chunks.survey, chunks_in_use))
    survey = next(surveys, sog.Survey(0, USUAL_DEGREE, {}))
    degree = survey.degree
    if chunks.environment is not None:
        bounds, ranges = with_environment(bounds, ranges, len(tree.chunk_names), chunks.environment.count)
        degree = max(degree, chunks.environment.degree)
    settings = survey.settings | tree.settings
    return Levels(bounds, ranges[0], ranges[1], ranges[2], chunks, sh_degree=degree, **settings)
