"""One level of detail of a streamed SOG: the chunks that its lod-meta.json gives for that level."""

from pathlib import Path

from ...errors import FormatError
from ..companions import Folder
from ..diagnosis import naming
from ..document import Json
from . import sog
from .draft import Draft
from .request import Request


def read(path: Path, request: Request) -> Draft:
    meta = Json.parse(path.read_bytes())
    if (version := meta.get("version", 1).value) != 1:
        raise FormatError(f"unknown streamed SOG version {version!r}; version 1 is read")
    levels = meta["lodLevels"].whole()
    if request.level >= levels:
        raise FormatError(f"it has no level {request.level}; its levels are 0 (the finest) to {levels - 1}")

    ends = _chunk_ends(meta, request.level)
    request.admit_count(sum(ends.values()))
    if environment := meta.get("environment", "").text():
        ends.setdefault(environment, 0)
    folder = Folder(path.parent)
    files = {name: folder.locate(name) for name in ends}
    request.include(*files.values())

    counts, degrees = [], [0]
    for name, file in files.items():
        with naming(f"chunk {name!r}"):
            count, degree = sog.survey(file, request)
            if count < ends[name]:
                raise FormatError(f"it holds {count:,} of {ends[name]:,} splats")
        counts.append(count)
        degrees.append(degree)
    request.admit(sum(counts), max(degrees))

    parts: list[Draft] = []
    for (name, file), step in zip(files.items(), request.split(counts), strict=True):
        with naming(f"chunk {name!r}"):
            parts.append(sog.read(file, step))
    return Draft.join(parts)


def _chunk_ends(meta: Json, level: int) -> dict[str, int]:
    """The level's chunks in the order of filenames, each with the number of splats that its leaves need."""
    ends: dict[int, int] = {}
    nodes = [meta["tree"]]
    while nodes:
        node = nodes.pop()
        nodes += node.get("children", []).entries()
        if str(level) in node.get("lods", {}):
            run = node["lods"][str(level)]
            if count := run["count"].whole():
                file = run["file"].whole()
                ends[file] = max(ends.get(file, 0), run.get("offset", 0).whole() + count)
    return {meta["filenames"].at(file).text(): ends[file] for file in sorted(ends)}
