"""A small file that would decode to gigabytes is refused before it takes them."""

import io
import json
import re
import struct
import subprocess
import sys

import numpy as np
import pytest
import zstandard
from PIL import Image

import splatview as sv
from splatview.io.scenes import request

from support import scene_writers as write
from support.scene_checks import assert_refused, edited, put, random_scene, strict

pytestmark = strict

ONE = random_scene(1, 3)
CAPPED = """
import resource, sys
import splatview as sv, splatview.io
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
for path in sys.argv[1:]:
    try:
        print(sv.load(path))
    except sv.FormatError as error:
        print(error)
"""


def spz(count):
    widths = 9, 1, 3, 3, 4, 45
    # Frames may follow one another, so a thousandth of each stream is enough to compress.
    packed = [zstandard.compress(bytes(count // 1000 * width)) * 1000 for width in widths]
    table = b"".join(struct.pack("<QQ", len(data), count * n) for data, n in zip(packed, widths, strict=True))
    return b"NGSP" + struct.pack("<II4BI12x", 4, count, 3, 12, 0, 6, 32) + table + b"".join(packed)


def sog(count):
    file = io.BytesIO()
    Image.new("1", (1000, count // 1000)).save(file, "png")
    files = write.sog(random_scene(2, 3), count=count)
    files |= {name: file.getvalue() for name in files if name not in ("meta.json", "shN_0.webp")}
    return edited(files, lambda meta: meta["quats"].update(files=["shN_1.webp"]))


def streamed(count):
    """One chunk, by a hundred names."""
    leaves = [{"lods": {"0": {"file": n, "count": 1}}} for n in range(100)]
    meta = {
        "lodLevels": 1,
        "filenames": ["./" * n + "a/meta.json" for n in range(100)],
        "tree": {"children": leaves},
    }
    return {"a": sog(count // 100), "lod-meta.json": json.dumps(meta).encode()}


def gltf(count, nodes=1, primitives=1, instances=1):
    document = write.Gltf(ONE[[0] * (count // nodes // primitives // instances)])
    moves = {"attributes": {"TRANSLATION": document.accessor(np.ones((instances, 3), "f4"))}}
    document.json["meshes"][0]["primitives"] *= primitives
    document.json["nodes"] = [{"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": moves}}] * nodes
    del document.json["scenes"]
    return document.glb()


def checkpoint(count):
    views = {
        name: write.View(values.ravel(), 0, (count, *values.shape[1:]), (0,) * values.ndim)
        for name, values in write.params(ONE).items()
    }
    return write.zipped(write.checkpoint(views), "a/")


MULTIPLIERS = {
    "SPZ": spz,
    "SOG": sog,
    "zipped SOG": lambda count: write.zipped(sog(count)),
    "streamed SOG": streamed,
    "nodes": lambda count: gltf(count, nodes=2000),
    "instances": lambda count: gltf(count, nodes=100, instances=1000),
    "primitives": lambda count: gltf(count, nodes=20, primitives=100),
    "checkpoint": checkpoint,
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_each_is_refused_under_a_cap_on_memory(tmp_path):
    paths = [put(tmp_path / name, make(5_000_000)) for name, make in MULTIPLIERS.items()]
    run = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=True)
    for path, line in zip(paths, run.stdout.splitlines(), strict=True):
        assert re.match(f"{path}.*: its 5,000,000 splats would take 1.1 GiB.*max_splats", line)


def test_both_conditions_are_needed_and_max_splats_lifts_them(tmp_path, monkeypatch):
    small = put(tmp_path / "small", gltf(100_000, nodes=100, instances=100))
    assert len(sv.load(small)) == 100_000
    monkeypatch.setattr(request, "MAX_BYTES", 0)
    assert_refused(small, "over 1,000 times its own")
    assert len(sv.load(small, max_splats=100_000)) == 100_000
    # The images count towards a SOG's size: its meta.json alone would be too little.
    assert len(sv.load(put(tmp_path / "honest", write.sog(random_scene(5000, 3), 1)))) == 5000


def test_data_that_is_decoded_and_not_drawn_counts_too(tmp_path, monkeypatch):
    monkeypatch.setattr(request, "MAX_BYTES", 0)
    monkeypatch.setattr(request, "MAX_GROWTH", 10)
    document = write.Gltf(random_scene(1000, 0))
    document.first["indices"] = document.accessor(np.zeros(1, "u1"))
    document.json["meshes"][0]["primitives"] *= 20
    assert_refused(put(tmp_path / "a.glb", document.glb()), "its accessors would take")
    padded = write.sog(random_scene()) | {"sh0_0.webp": write.image(np.zeros((500_000, 3), "u1"))}
    assert_refused(put(tmp_path / "sog", padded), "its images would take")
