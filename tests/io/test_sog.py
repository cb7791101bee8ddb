"""Reading SOG: zipped, in a folder and streamed."""

import json
import struct
import zipfile

import numpy as np
import pytest

import splatview as sv

from support.scene_checks import (
    allocating_at_most,
    assert_refused,
    assert_same,
    edited,
    joined,
    put,
    random_scene,
    strict,
)
from support.scene_writers import image, sog, zipped

pytestmark = strict

SCENE = random_scene()
FILES = sog(SCENE)


def assert_close(splats, scene):
    assert_same(splats, scene, 0.012, means=0.0001, opacities=0.005, sh=0.004)


@pytest.mark.parametrize(
    ("version", "degree", "quats_in_alpha"),
    [(1, 0, False), (1, 3, False), (2, 0, False), (2, 1, False), (3, 2, False), (3, 4, True)],
)
def test_each_version_of_sog_is_read(tmp_path, version, degree, quats_in_alpha):
    scene = random_scene(4200, degree)
    assert_close(sv.load(put(tmp_path, sog(scene, version, quats_in_alpha=quats_in_alpha))), scene)


def test_version_3_labels_have_a_third_byte(tmp_path):
    scene = random_scene(66_000, 1)
    assert_close(sv.load(put(tmp_path, sog(scene, 3))), scene)


@pytest.mark.parametrize(
    ("content", "entry"),
    [
        (FILES, "meta.json"),
        (FILES | {"meta.json": b"\xef\xbb\xbf" + FILES["meta.json"]}, ""),
        (FILES | {"meta.json": FILES["meta.json"].decode().encode("utf-16")}, ""),
        (zipped(FILES, compression=zipfile.ZIP_STORED), ""),
        (zipped(FILES | {"__MACOSX/._meta.json": b"\0"}, "my scène/"), ""),
    ],
    ids=["meta.json", "byte order mark", "UTF-16", "stored", "a zipped folder"],
)
def test_a_sog_is_read_however_its_files_are_stored(tmp_path, content, entry):
    assert_close(sv.load(put(tmp_path / "scene.sog", content) / entry), SCENE)


def test_colour_survives_under_zero_alpha_and_in_png(tmp_path):
    book = json.loads(FILES["meta.json"])["sh0"]["codebook"]
    for kind in "WEBP", "PNG":
        clear = image(np.tile([10, 20, 30, 0], (40, 1)), kind=kind)
        splats = sv.load(put(tmp_path, FILES | {"sh0_0.webp": clear}))
        np.testing.assert_allclose(splats.sh[:, 0], np.tile(book[10:31:10], (40, 1)), atol=1e-6)
        assert not splats.opacities.any()


def test_a_sog_declares_antialiasing_and_discs(tmp_path):
    antialiased = sv.load(put(tmp_path, sog(SCENE, model="antialiased")))
    assert (antialiased.antialiased, antialiased.blur) == (True, 0.1)
    flat = sv.load(put(tmp_path, sog(SCENE, model="2dgs")))
    assert (antialiased.kernel, flat.kernel) == ("ellipse", "disc")
    np.testing.assert_array_equal(flat.scales, antialiased.scales * [1, 1, 0])


def test_a_null_first_codebook_entry_is_extrapolated(tmp_path):
    files = edited(FILES, lambda meta: meta["scales"].update(codebook=[None, *np.linspace(-5, 0.1, 255)]))
    assert np.log(sv.load(put(tmp_path, files)).scales.min()) == pytest.approx(-5.02)


def test_a_merged_splat_of_sog_version_3_keeps_its_light(tmp_path):
    opacities = np.linspace(0.5, 1.5625, len(SCENE))
    splats = sv.load(put(tmp_path, sog(SCENE, 3, opacities=opacities)))
    growth = (splats.scales / SCENE.scales)[:, :2].prod(axis=1)
    np.testing.assert_allclose(splats.opacities * growth, opacities, rtol=0.025)


def test_a_sog_keeps_its_comments_and_is_not_replaced_without_its_extras(tmp_path):
    path = put(tmp_path / "a.sog", zipped(sog(SCENE, 3, comments=["CC BY 4.0"], extras={"site": 7})))
    splats = sv.load(path)
    assert splats.comments == ("CC BY 4.0",)
    with pytest.raises(sv.FormatError, match="lack its 'extras' data"):
        splats.save(path)


def test_an_invalid_rotation_is_dropped(tmp_path):
    quats = image(np.c_[np.full((40, 3), 128), [0] + [252] * 39])
    with pytest.warns(UserWarning, match="dropped 1 of 40"):
        assert len(sv.load(put(tmp_path, FILES | {"quats_0.webp": quats}))) == 39


def understated_zip():
    """An archive whose first image says that it takes 100 bytes, and expands to 30 MB."""
    data = bytearray(zipped(FILES | {"means_0.webp": bytes(30 << 20)}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 100)
    return bytes(data)


def largest_webp():
    """An image whose header says 16384 by 16384."""
    data = FILES["means_0.webp"]
    return data[:21] + b"\xff\xff\xff\x0f" + data[25:]


MISSING = {name: data for name, data in FILES.items() if name != "quats_0.webp"}
REFUSED = {
    "a missing image": (MISSING, "'quats_0.webp' is missing"),
    "a missing member": (zipped(MISSING), "'quats_0.webp' is missing"),
    "a pointer": (FILES | {"sh0_0.webp": b"version https://git-lfs.github.com/spec/v1\n"}, "sh0_0.*Git LFS"),
    "a cut image": (FILES | {"sh0_0.webp": FILES["sh0_0.webp"][:-40]}, "sh0_0.*cut short"),
    "a cut archive": (zipped(FILES)[:-100], "cut short"),
    "cut JSON": (FILES | {"meta.json": FILES["meta.json"][:-9]}, "JSON is damaged or cut short"),
    "an unknown version": (sog(SCENE, 4), "unknown SOG version 4"),
    "a huge count": (sog(SCENE, count=199_000_000), "holds 42 of 199,000,000 splats"),
    "a count as text": (sog(SCENE, count="40"), "count must be a whole number"),
    "no scales": (sog(SCENE, scales=None), "has no 'scales'"),
    "wrong bands": (edited(FILES, lambda meta: meta["shN"].update(bands=3)), "shN.bands must be 2"),
    "a label too large": (FILES | {"shN_1.webp": image(np.full((40, 3), 9))}, "palette entry 2,313"),
    "a huge image": (FILES | {"sh0_0.webp": image(np.zeros((5_000_000, 3), "u1"))}, "far past"),
    "the largest WebP": (FILES | {"sh0_0.webp": largest_webp()}, "sh0_0"),
    "a huge member": (zipped(FILES | {"sh0_0.webp": bytes(30 << 20)}), "far more"),
    "an understated member": (understated_zip(), "damaged"),
    "bzip2": (zipped(FILES, compression=zipfile.ZIP_BZIP2), "neither stored nor deflated"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_wrong_file_is_refused_without_the_memory_that_it_claims(tmp_path, fault):
    content, cause = REFUSED[fault]
    path = put(tmp_path / "scene.sog", content)
    with allocating_at_most(8 << 20):
        assert_refused(path, cause)


CHUNKS = [random_scene(count, degree, seed=count) for count, degree in [(10, 1), (30, 1), (20, 1), (5, 0)]]


def streamed(**changes):
    """The files of a streamed SOG of CHUNKS, with two levels and an environment."""

    def rows(file, offset, count):
        return {"file": file, "offset": offset, "count": count}

    leaves = [{"0": rows(1, 0, 12), "1": rows(0, 0, 10)}, {"0": rows(1, 12, 18)}, {"0": rows(2, 0, 20)}]
    first, *rest = ({"lods": lods} for lods in leaves)
    meta = {
        "lodLevels": 2,
        "filenames": [f"{name}/meta.json" for name in "abc"],
        "environment": "sky/meta.json",
        "tree": {"children": [first, {"children": rest}]},
    }
    folders = {name: sog(chunk) for name, chunk in zip([*"abc", "sky"], CHUNKS, strict=True)}
    return folders | {"lod-meta.json": json.dumps(meta | changes).encode()}


def test_a_streamed_level_is_its_chunks_and_the_environment(tmp_path):
    put(tmp_path, streamed())
    assert_close(sv.load(tmp_path), joined(*CHUNKS[1:]))
    assert_close(sv.load(tmp_path / "lod-meta.json", level=1), joined(CHUNKS[0], CHUNKS[3]))
    assert_close(sv.load(put(tmp_path, streamed(environment=None, version=1)), level=1), CHUNKS[0])


def test_a_streamed_sog_refuses_missing_levels_and_damaged_chunks(tmp_path):
    put(tmp_path, streamed())
    assert_refused(tmp_path, "no level 2; its levels are 0 .* to 1", level=2)
    assert_refused(tmp_path, "50 splats, over the limit of 49", max_splats=49)
    assert_refused(tmp_path, "55 splats, over the limit of 54", max_splats=54)
    (tmp_path / "c/sh0_0.webp").unlink()
    assert_refused(tmp_path, "chunk 'c/meta.json': 'sh0_0.webp' is missing")
    assert_refused(put(tmp_path, {"b": sog(CHUNKS[0])}), "chunk 'b/meta.json': it holds 10 of 30 splats")
    assert_refused(put(tmp_path, streamed(environment="../meta.json")), "outside")
    assert_refused(put(tmp_path, streamed(version=2)), "unknown streamed SOG version 2")
