"""Which file a path stands for, and which format that file is in."""

import os
import re
import stat
import zlib
from pathlib import Path

from ...errors import FormatError
from ..diagnosis import HEAD, check_not_stand_in
from ..document import Json
from . import splatv
from .formats import SUFFIXES
from .ply_container import PlyFile
from .spz_streams import RECORD_PREFIX

_ENTRY_FILES = "lod-meta.json", "meta.json", "point_cloud.ply"
_MESH_SUFFIXES = ".obj", ".stl", ".fbx", ".off", ".dae"
_USD_SUFFIXES = ".usd", ".usda", ".usdc", ".usdz"
_JSON_KEYS = {
    "lodLevels": "streamed SOG",
    "means": "SOG",
    "asset": "glTF",
    "totalLevel": "LCC",
    "totalLevels": "LCC2",
}


def scene_file(path: Path) -> Path:
    """Return the path itself if it is a file, or else the file in that folder which stands for its scene."""
    mode = os.stat(path).st_mode
    if stat.S_ISREG(mode):
        return path
    if not stat.S_ISDIR(mode):
        raise FormatError("it is a pipe or a device; save the scene to a file first")
    models = {
        int(found[1]): model
        for folder in (path, path / "point_cloud")
        for model in folder.glob("iteration_*/point_cloud.ply")
        if (found := re.fullmatch("iteration_([0-9]+)", model.parent.name))
    }
    for candidate in [*(models[n] for n in sorted(models, reverse=True)), *(path / n for n in _ENTRY_FILES)]:
        if candidate.is_file():
            return candidate
    # XGRIDS names the manifest after the scan, and exports it into lcc-result or lcc2-result.
    for pattern in "*.lcc2", "*.lcc", "lcc2-result/*.lcc2", "lcc-result/*.lcc":
        manifests = [file for file in path.glob(pattern) if not file.name.startswith(".")]
        if len(manifests) == 1:
            return manifests[0]
    scenes = sorted(entry.name for entry in path.iterdir() if entry.suffix.lower() in SUFFIXES)
    advice = f"; name a file in it, such as {scenes[0]!r}" if scenes else ""
    raise FormatError(
        f"the folder has no meta.json, lod-meta.json or point_cloud/iteration_*/point_cloud.ply{advice}"
    )


def identify(path: Path) -> str:
    """Return a file's format as a key of FORMATS. The extension counts only where no magic number does."""
    suffix = path.suffix.lower()
    with open(path, "rb") as file:
        head = file.read(HEAD)
        check_not_stand_in(head, "the file")
        if re.match(rb"(\xef\xbb\xbf)?ply[ \t]*[\r\n]", head):
            file.seek(0)
            return "compressed PLY" if "packed_position" in PlyFile(file).columns("vertex") else "PLY"
    if suffix in _USD_SUFFIXES or re.match(rb"(?s)#usda|PXR-USDC|PK\x03\x04.{26}[\w ./-]+\.usd", head):
        raise FormatError("it is USD, which is not read; export a PLY from the program that made it")
    if head.startswith((b"RAD0", b"RADC")):
        raise FormatError(
            "it is Spark's RAD, a tree of levels of detail, which is not read; "
            "open the scene that it was built from, or have Spark's build-lod write an SPZ"
        )
    # In our own SPZ, a long record in the gzip header may push the data past the bytes that were read.
    if head.startswith(b"NGSP") or _gunzipped(head) == b"NGSP" or head[10:].startswith(RECORD_PREFIX):
        return "SPZ"
    if head.startswith(splatv.MAGIC):
        return "splatv"
    if head.startswith(b"glTF"):
        return "GLB"
    if head.startswith(b"PK\x03\x04"):
        is_torch = SUFFIXES.get(suffix) == "checkpoint" or re.match(rb"(?s).{30}[^/]*/data\.pkl", head)
        return "checkpoint" if is_torch else "zipped SOG"
    is_text = not re.search(rb"[\x00-\x08\x0e-\x1f]", head)
    if suffix in (".lcc", ".lcc2") and is_text:  # Not all of them are strict JSON.
        return SUFFIXES[suffix]
    if suffix in (".json", ".gltf") or (is_text and re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head)):
        return _identify_json(Json.parse(path.read_bytes()))
    if suffix == ".splat" and not is_text:
        return "splat"
    if not is_text and (suffix == ".ksplat" or head.startswith(b"\0\1\0\0")):
        return "ksplat"
    raise FormatError(_explain(head, suffix))


def _gunzipped(head: bytes) -> bytes:
    """Return the first four bytes that a gzip stream holds, or none if this is no such stream."""
    try:
        return zlib.decompressobj(wbits=31).decompress(head, 4)
    except zlib.error:
        return b""


def _identify_json(document: Json) -> str:
    keys = document.names() if isinstance(document.value, dict) else []
    if "root" in keys and "asset" in keys:
        raise FormatError("it is a 3D Tiles tileset, which is not read; open the .glb tiles that it lists")
    for key, name in _JSON_KEYS.items():
        if key in keys:
            return name
    raise FormatError("it is JSON, but not a SOG's meta.json or lod-meta.json, nor glTF")


def _explain(head: bytes, suffix: str) -> str:
    """Return the reason why a file of no known format is refused."""
    if _gunzipped(head) and suffix != ".spz":
        return "it is a gzip archive, but not SPZ; unpack it and open the scene inside"
    if re.match(rb"\x80[\2-\5]", head) or suffix == ".pkl":
        return (
            "it is a bare pickle, or a checkpoint from before PyTorch 1.6, and is never unpickled. "
            "Export a PLY (nerfstudio: ns-export), or load a file that you trust and use Splats.from_params"
        )
    if suffix in _MESH_SUFFIXES:
        return "it is a mesh, not Gaussian splats; open it in a mesh viewer"
    if suffix == ".webp":
        return "it is an image; if it belongs to a SOG, open the meta.json beside it"
    if suffix in SUFFIXES:
        return f"it is damaged, cut short or not a {suffix} file: it starts with {head[:16]!r}"
    return f"it is in no known splat format; these are read: {', '.join(SUFFIXES)} and a SOG's meta.json"
