"""Writers of XGRIDS's LCC and LCC2, made from their specifications and sharing no code with the readers."""

import json
import struct

import numpy as np

from support import scene_writers
from support.scene_checks import edited

SCALES, SH = ([0, 0.001, 0.002], [0.5, 0.6, 0.7]), ([-1, -1.5, -2], [1, 1.2, 1.4])
SKY_SCALES, SKY_SH = ([0, 0, 0], [2, 3, 4]), ([-3, -3, -3], [2, 2, 2])


def _quantised(values, limits, top):
    low, high = np.array(limits)
    return np.rint((values - low) / (high - low) * top).astype(np.int64)


def _records(splats, scales):
    records = []
    colours = np.column_stack([splats.colors, splats.opacities])
    for mean, rgba, size, quat in zip(splats.means, colours, splats.scales, splats.quats, strict=True):
        xyzw = np.roll(quat, -1) / np.linalg.norm(quat)
        largest = int(abs(xyzw).argmax())
        rest = np.delete(xyzw * np.sign(xyzw[largest]), largest)
        a, b, c = _quantised(rest, [-(0.5**0.5), 0.5**0.5], 1023).tolist()
        fields = *mean, *_quantised(rgba.clip(0, 1), [0, 1], 255), *_quantised(size, scales, 65535)
        records.append(struct.pack("<3f4B3HI6x", *fields, a | b << 10 | c << 20 | largest << 30))
    return records


def _sh_records(splats, limits):
    words = _quantised(splats.sh[:, 1:], limits, np.array([2047, 1023, 2047])) @ [1, 1 << 11, 1 << 21]
    return [struct.pack("<15I4x", *row) for row in words]


def lcc(cells, sky=None, **changes):
    """Return the files of a scan. Each cell is a list of Splats, finest first, of degree 0 or 3."""
    has_sh = cells[0][0].sh_degree == 3
    index = data = sh = b""
    for x, cell in enumerate(cells):
        index += struct.pack("<hh", x, 0)
        for level in cell:
            index += struct.pack("<iqi", len(level), len(data), 32 * len(level))
            data += b"".join(_records(level, SCALES))
            if has_sh:
                sh += b"".join(_sh_records(level, SH))
    ranges = {"scale": SCALES, "shcoef": SH, "envscale": SKY_SCALES, "envshcoef": SKY_SH}
    manifest = {
        "fileType": "Quality" if has_sh else "Portable",
        "totalLevel": len(cells[0]),
        "splats": [sum(map(len, level)) for level in zip(*cells, strict=True)],
        "attributes": [{"name": name, "min": low, "max": high} for name, (low, high) in ranges.items()],
    }
    files = {"scan.lcc": json.dumps(manifest | changes).encode(), "index.bin": index, "data.bin": data}
    if has_sh:
        files["shcoef.bin"] = sh
    if sky is not None:
        rest = _sh_records(sky, SKY_SH) if has_sh else [b""] * len(sky)
        files["environment.bin"] = b"".join(map(bytes.__add__, _records(sky, SKY_SCALES), rest))
    return files


def _sog(splats):
    # splat-transform needs the size of the palette.
    files = edited(scene_writers.sog(splats), lambda meta: meta["shN"].update(count=len(splats)))
    return scene_writers.zipped(files)


PAYLOADS = {
    ".sog": _sog,
    ".spz": scene_writers.spz,
    ".ply": lambda splats: scene_writers.ply(scene_writers.ply_columns(splats)),
}


def lcc2(levels, sky, suffix=".sog"):
    """Return the files of a scene, given its levels as Splats, finest first, with one file for each.

    The coarsest level is one node, and each finer level halves every node along z, from 0 to 40.
    """
    levels = [level[level.means[:, 2].argsort()] for level in levels]
    # Within a node the rows are in no order, as in real files.
    shuffled = [np.arange(len(level)) for level in levels]

    def node(level, low, high):
        start, end = levels[level].means[:, 2].searchsorted([low, high]).tolist()
        np.random.default_rng(0).shuffle(shuffled[level][start:end])
        middle = (low + high) / 2
        children = [node(level - 1, low, middle), node(level - 1, middle, high)] if level else []
        return {
            "boundingBox": {"min": [-1, 0, low], "max": [1, 0.02, high]},
            "data": {"3dgs": {"name": level, "start": start, "count": end - start}},
            "child": {str(number): child for number, child in enumerate(children)},
        }

    names = [f"data/3dgs/{name}{suffix}" for name in [*range(len(levels)), "env"]]
    root = {"splatFiles": names, "data": {"env": {"name": len(levels)}}}
    root["child"] = {"0": node(len(levels) - 1, 0, 40)}
    counts = [len(level) for level in levels]
    manifest = {"totalLevels": len(levels), "totalSplats": sum(counts), "lodSplats": counts}
    parts = [*(level[rows] for level, rows in zip(levels, shuffled, strict=True)), sky]
    files = {name: PAYLOADS[suffix](part) for name, part in zip(names, parts, strict=True)}
    return files | {"scan.lcc2": json.dumps(manifest | {"splatType": suffix, "root": root}).encode()}
