"""Other programs read what splatview writes, and its files are as good as splat-transform's."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import splatview as sv

from support import oracle
from support.other_viewers import read_with, splat_transform
from support.outliers import ball, psnr
from support.round_trips import MAX_DEGREES, matching, reloaded, scene_for
from support.scene_checks import assert_same, random_scene, strict
from support.shared import SHARED, needs_shared

pytestmark = strict

HALF_TURN = np.diag([-1, -1, 1, 1])  # splat-transform turns a scene by this between PLY and GLB
Z_UP_TO_Y_DOWN = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize("suffix", MAX_DEGREES)
def test_splat_transform_reads_each_written_format(tmp_path, suffix):
    scene = scene_for(suffix, origin=(1, 2, 3) if suffix == ".ply" else (0, 0, 0))
    ours = reloaded(scene, path := tmp_path / f"a{suffix}")
    # It reads a .splat's rotation bytes up to 0.9 degrees from their author's meaning.
    tolerances = {"quats": 0.008} if suffix == ".splat" else {}
    assert_same(splat_transform(path, tmp_path / "back.ply"), ours, **tolerances)


@pytest.mark.parametrize("suffix", [".spz", ".sog", ".splat"])
def test_splat_transform_finds_a_z_up_scene_upright(tmp_path, suffix):
    scene = replace(ball(0, 50), up=(0, 0, 1))
    with warnings.catch_warnings(action="ignore"):  # A .splat warns that it was turned.
        scene.save(path := tmp_path / f"a{suffix}")
    theirs, upright = splat_transform(path, tmp_path / "back.ply"), scene.transformed(Z_UP_TO_Y_DOWN)
    np.testing.assert_allclose(matching(theirs, upright).means, upright.means, atol=0.001)


def test_another_program_reads_a_compressed_plys_padding_as_transparent_splats(tmp_path):
    scene = ball()
    scene.means[0] = 1e4
    ours = reloaded(scene, path := tmp_path / "a.compressed.ply")
    theirs = splat_transform(path, tmp_path / "back.ply")
    assert len(theirs) > len(ours) == len(scene)
    assert_same(theirs[theirs.opacities > 1e-5], ours, 2e-5)


@pytest.mark.parametrize("viewer", ["Cesium", "Spark 2.0", "Spark 2.4"])
def test_cesium_and_spark_read_the_packed_formats(tmp_path, viewer):
    suffixes = [".spz"] if viewer == "Cesium" else [".spz", ".sog", ".splat", ".compressed.ply"]
    scene = replace(random_scene(300, 3), comments=("CC BY 4.0",))
    files = {tmp_path / f"a{suffix}": scene for suffix in suffixes}
    files[tmp_path / "fine-steps.spz"] = replace(scene, means=scene.means / 50, scales=scene.scales / 100)
    with warnings.catch_warnings(action="ignore"):  # A .splat warns of its SH and comments.
        ours = [reloaded(splats, path) for path, splats in files.items()]
    random_scene(9, 4).save(degree_4 := tmp_path / "degree-4.spz")
    *theirs, refusal = read_with(viewer, *files, degree_4)
    assert isinstance(refusal, str)  # The docs say that none of them opens SH of degree 4.
    for found, expected in zip(theirs, ours, strict=True):
        assert isinstance(found, sv.Splats), found
        # Spark keeps most values as float16, and rotations in 32 bits.
        assert_same(found, replace(expected, sh=expected.sh[:, :1]), 0.003, means=1e-5, quats=0.01)


@needs_shared
def test_the_leaves_of_a_spark_tree_give_the_right_picture():
    (camera,) = sv.load_cameras(SHARED / "faults/front.cameras.json")
    right = np.asarray(Image.open(SHARED / "faults/spark-tree.right.png").convert("RGB")) / 255
    assert psnr(oracle.render(sv.load(SHARED / "faults/spark-tree.spz"), camera)[0], right) > 40


@needs_shared
@pytest.mark.parametrize(
    "name", ["train.compressed.ply", "v3.spz", "v2.sog", "v3.sog", "train.splat", "train.glb"]
)
def test_size_and_picture_match_splat_transforms_own_file(tmp_path, name):
    scene, theirs = sv.load(SHARED / "scenes/train-1000.ply"), SHARED / "formats/train" / name
    with warnings.catch_warnings(action="ignore"):  # A .splat warns of the SH that it drops.
        our_splats = reloaded(scene, ours := tmp_path / name)
    their_splats = sv.load(theirs).transformed(HALF_TURN) if name == "train.glb" else sv.load(theirs)
    assert ours.stat().st_size == pytest.approx(theirs.stat().st_size, rel=0.15)
    camera = sv.Camera.framing(scene, width=160, height=120)
    truth, our_picture, their_picture = (
        oracle.render(splats, camera)[0] for splats in (scene, our_splats, their_splats)
    )
    assert min(psnr(their_picture, truth), 100) - psnr(our_picture, truth) < 1


@needs_shared
@pytest.mark.long
def test_from_among_the_splats_a_sog_is_within_1_db_of_splat_transforms(tmp_path):
    scene = sv.load(source := SHARED / "scenes/koala.ply")
    middle = np.median(scene.means, axis=0)
    directions = np.vstack([np.eye(3), -np.eye(3)]) + 0.1
    cameras = [sv.Camera.look_at(middle, middle + way, fov=100, width=160, height=120) for way in directions]

    def pictures(splats):
        with sv.Renderer(splats, depth_bits=32) as renderer:
            return np.stack([renderer.capture(view, dtype=np.float32).rgb for view in cameras]).clip(0, 1)

    truth, ours = pictures(scene), pictures(reloaded(scene, tmp_path / "ours.sog"))
    theirs = pictures(splat_transform(source, tmp_path / "theirs.sog", "--gpu", "cpu"))
    assert psnr(ours, truth) > psnr(theirs, truth) - 1
