"""Whatever is done to a file, it gives splats or FormatError."""

import base64
import gzip
import json
import os
import random
import re

import pytest

import splatview as sv

from support import scene_writers as write
from support.scene_checks import put, random_scene

pytestmark = pytest.mark.filterwarnings("error", "ignore::UserWarning")

ROUNDS = int(os.environ.get("SPLATVIEW_DAMAGE_ROUNDS", 150))
SCENE = random_scene(20, 1)
NUMBERS = [b"0", b"-1", b"1", b"7", b"4294967296", b"1e400", b"9" * 40, b"0.5"]
WORDS = [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\1\0\0\0", b"\0\0\x80\x7f", b"\0\0\0\1"]
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    0.5,
    2**62,
    10**400,
    1e308,
    "",
    "a\0",
    "\ud800",
    [],
    {},
    [[]],
    [None],
    {"a": 1},
]


def gltf():
    document = write.Gltf(SCENE, SCENE)
    document.json["nodes"][0] |= {"scale": [1, 2, 3], "rotation": [0, 0.6, 0, 0.8], "translation": [1, 0, 0]}
    document.json["nodes"][1] |= {"matrix": [0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]}
    document.json["bufferViews"][0]["byteStride"] = 12
    packed = {"bufferView": document.view(write.spz(SCENE))}
    document.json["meshes"][1]["primitives"] = [
        {"extensions": {"KHR_spz_gaussian_splats_compression": packed}}
    ]
    return document


def samples():
    """Files by name; the first of each set is the one to open."""
    columns, document = write.ply_columns(SCENE), gltf()
    faces = b"element face 1\nproperty list uchar uchar corners\nelement vertex"
    listed = write.ply(columns).replace(b"element vertex", faces).replace(b"header\n", b"header\n\1\1")
    tree = {"children": [{"lods": {"0": {"file": 0, "offset": 0, "count": 20}}}]}
    lod = json.dumps({"version": 1, "lodLevels": 1, "filenames": ["meta.json"], "tree": tree}).encode()
    single = {
        "binary.ply": write.ply(columns, comments=["Vertical axis: 0 1 0", "splatview blur: 1"]),
        "ascii.ply": write.ply(columns, form="ascii"),
        "lists.ply": listed,
        "compressed.ply": write.compressed_ply(SCENE),
        "a.splat": write.splat(SCENE),
        "raw.spz": gzip.decompress(write.spz(SCENE, extensions=b"\3\0\xbe\xad\4\0\0\0\3\0\0\0")),
        **{f"{version}.spz": write.spz(SCENE, version) for version in (2, 3, 4)},
        **{f"{level}.ksplat": write.ksplat([SCENE], level) for level in range(3)},
        "zipped.sog": write.zipped(write.sog(SCENE)),
        "a.glb": document.glb(),
        "a.pt": write.zipped(write.checkpoint({"splats": write.params(SCENE)}), "a/", 0),
        "inline.gltf": document.text(uri="data:;base64," + base64.b64encode(document.binary).decode()),
    }
    return {
        **{name: {name: data} for name, data in single.items()},
        **{f"SOG {version}": dict(reversed(write.sog(SCENE, version).items())) for version in (1, 2, 3)},
        "streamed SOG": {"lod-meta.json": lod, **write.sog(SCENE)},
        "glTF": {"a.gltf": document.text(uri="a.bin"), "a.bin": document.binary},
    }


SAMPLES = samples()


def damage_bytes(data, rng):
    # Headers decide the most, so they are hit the most; a .ksplat has a second at 4096.
    at = rng.choice([rng.randrange(len(data)), rng.randrange(48), 4096 + rng.randrange(48)]) % len(data)
    number = rng.choice([*re.finditer(rb"[0-9]+", data[:3000]), re.match(b"", data)])
    return rng.choice(
        [
            data[:at],
            data[:at] + data[at + rng.randrange(1, 40) :],
            data[:at] + rng.randbytes(rng.randrange(1, 9)) + data[at:],
            data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :],
            data[: at & ~3] + rng.choice(WORDS) + data[(at & ~3) + 4 :],
            data[: number.start()] + rng.choice(NUMBERS) + data[number.end() :],
        ]
    )


def damage_json(data, rng):
    owner = document = json.loads(data)
    while True:
        key = rng.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
        if not (isinstance(owner[key], dict | list) and owner[key] and rng.random() < 0.85):
            owner[key] = rng.choice(VALUES)
            return json.dumps(document).encode()
        owner = owner[key]


@pytest.mark.parametrize("sample", SAMPLES)
def test_damage_gives_splats_or_a_format_error(tmp_path, sample):
    files, rng = SAMPLES[sample], random.Random(sample)
    entry = put(tmp_path, files) / next(iter(files))
    assert len(sv.load(entry)) in (20, 40)
    refused = 0
    for _ in range(ROUNDS):
        name = rng.choice([entry.name, rng.choice(list(files))])
        damage = damage_json if name.endswith((".json", ".gltf")) and rng.random() < 0.7 else damage_bytes
        put(tmp_path / name, damage(files[name], rng))
        try:
            sv.load(entry)
        except sv.FormatError as error:
            assert str(error).startswith(str(entry)) and "\n" not in str(error)
            refused += 1
        put(tmp_path / name, files[name])
    assert refused > ROUNDS / 10
