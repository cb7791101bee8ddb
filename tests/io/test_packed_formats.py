"""Reading compressed PLY, .splat, .ksplat and SPZ, to the precision that each keeps."""

import gzip
import logging
import struct
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support import scene_writers as write
from support.scene_checks import (
    allocating_at_most,
    assert_refused,
    assert_same,
    joined,
    put,
    random_scene,
    strict,
)
from support.shared import SHARED, needs_shared

pytestmark = strict

SCENE = random_scene()
MANY = 4500  # more than one block, and no whole number of chunks


@pytest.mark.parametrize(("degree", "color_ranges"), [(0, False), (1, True), (3, False), (3, True)])
def test_a_compressed_ply_is_read_with_or_without_colour_ranges(tmp_path, degree, color_ranges):
    scene = random_scene(MANY, degree)
    data = write.compressed_ply(scene, color_ranges, comments=["SplatRenderMode: mip"])
    splats = sv.load(put(tmp_path / "a.ply", data))
    assert_same(splats, scene, 0.003, sh=0.016)
    assert splats.antialiased


def test_a_splat_file_is_read(tmp_path):
    scene = random_scene(MANY, 0)
    assert_same(sv.load(put(tmp_path / "a.splat", write.splat(scene))), scene, 0.008, means=0, scales=0)


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08\0", b'{"a\0', b"\0\1\0\0", b"ply\0"])
def test_a_splat_file_that_starts_like_another_format_is_read(tmp_path, start):
    splats = sv.load(put(tmp_path / "a.splat", start + write.splat(SCENE)[4:]))
    assert splats.means.tobytes() == start + SCENE.means.tobytes()[4:]


@pytest.mark.parametrize("level", range(3))
def test_a_ksplat_with_sections_of_different_degrees_is_read(tmp_path, level):
    sections = [random_scene(MANY, 2), random_scene(37, 0, seed=1), random_scene(20, 1, seed=2)]
    splats = sv.load(put(tmp_path / "a.ksplat", write.ksplat(sections, level)))
    assert_same(splats, joined(*sections), 0.0006, opacities=0.002, sh=0.007)


@pytest.mark.parametrize(("version", "degree"), [(1, 1), (2, 0), (2, 3), (3, 2), (3, 4), (4, 0), (4, 4)])
def test_each_version_of_spz_is_read(tmp_path, version, degree):
    scene = random_scene(MANY, degree)
    if version < 3:  # these versions derive w from the rest, which is imprecise where it is small
        scene = scene[abs(scene.quats[:, 0]) > 0.5]
    splats = sv.load(put(tmp_path / "a.spz", write.spz(scene, version)))
    assert_same(splats, scene, 0.002, scales=0.032, sh=0.0131, quats=0.012 if version < 3 else 0.002)
    assert (splats.antialiased, splats.blur, splats.up) == (False, 0.3, (0, -1, 0))


def frame_extension(number):
    """Two SPZ extensions: orbit limits, which the reader skips, and then the frame."""
    return struct.pack("<II3f", 0xADBE0002, 12, 0, 1, 2) + struct.pack("<III", 0xADBE0003, 4, number)


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(("frame", "up"), [(4, (0, 1, 0)), (6, (0, -1, 0)), (7, (0, 1, 0)), (12, (0, 0, 1))])
def test_spz_declares_antialiasing_and_its_frame(tmp_path, version, frame, up):
    data = write.spz(SCENE, version, antialiased=True, extensions=frame_extension(frame))
    splats = sv.load(put(tmp_path / "a.spz", data))
    assert (splats.antialiased, splats.blur, splats.up) == (True, 0.1, up)
    assert_same(splats, sv.load(put(tmp_path / "b.spz", write.spz(SCENE, version, sized=False))), 0)


def test_a_left_handed_spz_is_mirrored(tmp_path):
    scene = random_scene(degree=1)
    stored = sv.load(put(tmp_path / "a.spz", write.spz(scene)))
    unity = sv.load(put(tmp_path / "b.spz", write.spz(scene, extensions=frame_extension(8))))
    # The mirror image of each splat, given a half turn about its own X axis, which changes nothing.
    quats = stored.quats[:, [1, 0, 3, 2]] * [-1, 1, -1, 1]
    sh = stored.sh * np.c_[[1, 1, 1, -1]]
    assert_same(unity, replace(stored, means=stored.means * [-1, 1, 1], quats=quats, sh=sh))
    assert unity.up == (0, 1, 0)


def test_only_the_leaves_of_a_spark_tree_are_read(tmp_path):
    child_counts = np.r_[3, 12, 0, 24, np.zeros(36, int)]
    path = put(tmp_path / "a.spz", write.spark_tree(SCENE, child_counts))
    leaves = sv.load(path)
    assert_same(leaves, SCENE[child_counts == 0], 0.004, scales=0.032, sh=0.0131)
    with pytest.raises(sv.FormatError, match="lack its coarser levels"):
        leaves.save(path)


def test_a_merged_leaf_of_a_spark_tree_keeps_its_light(tmp_path):
    def light(opacity):
        splat = replace(SCENE[0], scales=[[1, 1, 1]])
        leaf = sv.load(put(tmp_path / "a.spz", write.spark_tree(splat, [0], opacities=np.array([opacity]))))
        return leaf.opacities[0] * leaf.scales[0, 0] * leaf.scales[0, 1]

    # Spark's 1 - (1 - g)^A has 1 + 1/2 + ... + 1/A times the light of the Gaussian g.
    assert [light(opacity) for opacity in (1, 2, 4)] == pytest.approx([1, 3 / 2, 25 / 12], rel=0.02)


@needs_shared
def test_an_spz_that_declares_no_up_gets_a_note_and_our_own_gets_none(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "splatview"):
        sv.load(SHARED / "faults/y-up.spz").save(tmp_path / "a.spz")
        sv.load(tmp_path / "a.spz")
    assert ["--up y" in message for message in caplog.messages] == [True]


def patched(data, offset, form, value):
    return data[:offset] + struct.pack(form, value) + data[offset + struct.calcsize(form) :]


def bomb(version, **options):
    """An SPZ whose last array expands to 30 MB more than it should."""
    *arrays, last = write.spz_arrays(SCENE, version)
    return write.spz(SCENE, version, arrays=[*arrays, last + bytes(30 << 20)], **options)


COMPRESSED, KSPLAT = write.compressed_ply(SCENE), write.ksplat([SCENE], 1)
SPZ3, SPZ4 = write.spz(SCENE, 3), write.spz(SCENE, 4)
REFUSED = {
    "cut.ply": (COMPRESSED[: -24 * 10], "holds 30 of 40 splats"),
    "chunks.ply": (COMPRESSED.replace(b"vertex 40", b"vertex 400"), "1 chunks are too few for 400"),
    "sh.ply": (COMPRESSED.replace(b"sh 40", b"sh 39"), "39 rows of SH for 40"),
    "tree.rad": (b"RAD0" + bytes(60), "Spark's RAD"),
    "cut-tree.spz": (write.spark_tree(SCENE, [0] * 39), "cut short"),
    "cut.splat": (write.splat(SCENE)[:-5], "cut short.* 39 splats"),
    "noise.splat": (np.random.default_rng(0).bytes(32000), "not a .splat"),
    "text.splat": (b"404: the file has not been found", "not a .splat"),
    "cut.ksplat": (KSPLAT[:-100], "holds 38 of 40 splats"),
    "count.ksplat": (patched(KSPLAT, 4100, "<I", 199_000_000), "holds 40 of 199,000,000 splats"),
    "sections.ksplat": (patched(KSPLAT, 4, "<I", 2**32 - 1), "cut short"),
    "buckets.ksplat": (patched(KSPLAT, 4104, "<I", 2), "buckets hold 12 of 40"),
    "version.ksplat": (patched(KSPLAT, 0, "B", 3), "unknown .ksplat version 3.1"),
    "level.ksplat": (patched(KSPLAT, 20, "<H", 3), "compression level 3"),
    "cut-3.spz": (SPZ3[: len(SPZ3) // 2], r"cut short: it holds (1[89]|20) of 40 splats"),
    "cut-4.spz": (SPZ4[: len(SPZ4) // 2], r"cut short: it holds (1[789]|20) of 40 splats"),
    "cut-raw.spz": (gzip.decompress(SPZ3)[:-44], "holds 39 of 40 splats"),
    "no-checksum.spz": (SPZ3[:-6], "cut short"),
    "checksum.spz": (patched(SPZ3, len(SPZ3) - 8, "<I", 1), "damaged"),
    "version.spz": (write.spz(SCENE, 5), "unknown SPZ version 5"),
    "count-3.spz": (write.spz(SCENE, 3, count=199_000_000), "cut short.*199,000,000 splats"),
    "count-4.spz": (write.spz(SCENE, 4, count=199_000_000), "cut short.*199,000,000 splats"),
    "table.spz": (patched(SPZ4, 8, "<I", 41), "not the sizes of the 41 splats"),
    "bomb-3.spz": (bomb(3), "expands past"),
    "bomb-4.spz": (bomb(4), "expands past"),
    "bomb-unsized.spz": (bomb(4, sized=False), "expands past"),
    "count-unsized.spz": (write.spz(SCENE, 4, count=10**8, sized=False), "cut short.* of 100,000,000"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_wrong_file_is_refused_without_the_memory_that_it_claims(tmp_path, name):
    data, cause = REFUSED[name]
    with allocating_at_most(8 << 20):
        assert_refused(put(tmp_path / name, data), cause)
