"""glTF and GLB with KHR_gaussian_splatting."""

import base64
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support.scene_checks import (
    allocating_at_most,
    assert_refused,
    assert_same,
    joined,
    put,
    random_scene,
    strict,
)
from support.scene_writers import Gltf, rgba, side_by_side, spz

pytestmark = strict

SCENE = random_scene(40, 3)
KHR = Gltf.KHR


@pytest.fixture
def load(tmp_path):
    def load_glb(document):
        return sv.load(put(tmp_path / "scene.glb", document.glb()))

    return load_glb


def test_each_place_for_the_buffer(tmp_path, load):
    document = Gltf(SCENE)
    inline = "data:application/octet-stream;base64," + base64.b64encode(document.binary).decode()
    put(tmp_path, {"inline.gltf": document.text(uri=inline), "data/my scène.bin": document.binary})
    put(tmp_path, {"apart.gltf": document.text(uri="data/my%20sc%C3%A8ne.bin")})
    for splats in load(document), sv.load(tmp_path / "inline.gltf"), sv.load(tmp_path / "apart.gltf"):
        assert_same(splats, SCENE, 0)
        assert splats.up == (0, 1, 0)


def test_every_splat_primitive_of_the_chosen_scene_and_no_other(load):
    second, third, unused = (random_scene(9, degree, seed=degree) for degree in range(3))
    document = Gltf(SCENE, third, unused)
    document.json["meshes"][0]["primitives"] += [{"attributes": {"POSITION": 0}}, document.primitive(second)]
    document.json |= {"scenes": [{"nodes": [2]}, {"nodes": [0, 1]}], "scene": 1}
    assert_same(load(document), joined(SCENE, second, third), 0)


def test_a_mesh_used_by_several_nodes_and_instances(load):
    document = Gltf(SCENE)
    offsets = document.accessor(np.array([[0, 1, 0], [0, 2, 0]], "f4"))
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": offsets}}}
    document.json["nodes"] += [{"mesh": 0, "translation": [5, 0, 0], "extensions": instancing}]
    del document.json["scenes"]
    copies = (
        replace(SCENE, means=SCENE.means + move) for move in np.array([[0, 0, 0], [5, 1, 0], [5, 2, 0]])
    )
    assert_same(load(document), joined(*copies))


def test_nested_nodes_compose(load):
    document = Gltf(SCENE)
    half_turn_about_x = {"rotation": [1, 0, 0, 0], "translation": [0, 1, 0], "scale": [2, 2, 2]}
    document.json["nodes"] = [{"children": [1], **half_turn_about_x}, {"mesh": 0, "translation": [0, 0, 3]}]
    w, x, y, z = SCENE.quats.T
    signs = np.c_[[1, -1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1, -1, 1, -1, 1]]
    means = (SCENE.means + np.array([0, 0, 3])) * [2, -2, -2] + [0, 1, 0]
    expected = sv.Splats(means, np.c_[-x, w, -z, y], 2 * SCENE.scales, SCENE.opacities, SCENE.sh * signs)
    assert_same(load(document), expected)


def test_quantised_interleaved_sparse_and_indexed_accessors(load):
    document = Gltf(SCENE)
    attributes, accessors = document.first["attributes"], document.json["accessors"]
    rotations = np.rint(np.roll(SCENE.quats, -1, 1) * 32767).astype("i2")
    opacities = np.rint(SCENE.opacities * 65535).astype("u2")
    view = document.view(side_by_side(np.zeros((40, 2), "u1"), opacities[:, None], rotations), byteStride=12)
    for name, values, offset in ("OPACITY", opacities, 2), ("ROTATION", rotations, 4):
        attributes[f"{KHR}:{name}"] = document.accessor(
            values, bufferView=view, byteOffset=offset, normalized=True
        )
    del accessors[attributes["POSITION"]]["bufferView"]
    accessors[attributes["POSITION"]]["sparse"] = {
        "count": 2,
        "indices": {"bufferView": document.view(bytes([3, 39])), "componentType": 5121},
        "values": {"bufferView": document.view(SCENE.means[[3, 39]].tobytes())},
    }
    document.first["indices"] = document.accessor(np.array([39, 3, 5], "u2"))
    expected = SCENE[[39, 3, 5]]
    assert_same(load(document), replace(expected, means=expected.means * np.c_[[1, 1, 0]]), 3e-5)


def test_a_draft_with_log_scales_and_plain_colours(load):
    scene = random_scene(degree=0)
    document = Gltf(scene)
    document.first["extensions"] = {KHR: {}}
    document.first["attributes"] = {
        "POSITION": document.accessor(scene.means),
        "_ROTATION": document.accessor(np.roll(scene.quats, -1, 1)),
        "_SCALE": document.accessor(np.log(scene.scales)),
        "COLOR_0": document.accessor(rgba(scene), normalized=True),
    }
    assert_same(load(document), scene, opacities=0.002, sh=0.007)


@pytest.mark.parametrize(
    "extensions",
    [
        {KHR: {"extensions": {f"{KHR}_compression_spz_2": {"bufferView": 0}}}},
        {"KHR_spz_gaussian_splats_compression": {"bufferView": 0}},
    ],
)
def test_embedded_spz_with_padding(tmp_path, load, extensions):
    document = Gltf()
    document.view(spz(SCENE, 2, antialiased=True) + b"\x1f\x8b\x08")
    document.json |= {"meshes": [{"primitives": [{"extensions": extensions}]}]}
    splats = load(document)
    assert_same(splats, sv.load(put(tmp_path / "a.spz", spz(SCENE, 2))), 0)
    assert (splats.antialiased, splats.up) == (True, (0, 1, 0))


def test_a_kernel_is_kept(load):
    document = Gltf(SCENE)
    document.first["extensions"][KHR]["kernel"] = "disc"
    assert load(document).kernel == "disc"
    document.json["meshes"][0]["primitives"].append(document.primitive(SCENE))
    with pytest.warns(UserWarning, match="different kernels"):
        assert_same(load(document), joined(replace(SCENE, scales=SCENE.scales * [1, 1, 0]), SCENE))


REFUSED = {
    "a mesh": (lambda file: file.first.pop("extensions"), "holds a mesh, and no Gaussian splats"),
    "a version": (lambda file: file.json["asset"].update(version="3.0"), "unknown glTF version '3.0'"),
    "a cycle": (lambda file: file.json["nodes"][0].update(children=[0]), "must form a tree"),
    "a lost mesh": (lambda file: file.json["nodes"][0].update(mesh=4), "meshes has no entry 4"),
    "a short matrix": (
        lambda file: file.json["nodes"][0].update(matrix=[1]),
        r"nodes\[0\].matrix must be 16",
    ),
    "a huge count": (lambda file: file.json["accessors"][0].update(count=199_000_000), "40 of 199,000,000"),
    "no data": (lambda file: file.json["accessors"][0].update(count=10**8, bufferView=None), "has no data"),
    "unequal counts": (lambda file: file.json["accessors"][2].update(count=39), "39 of SCALE for 40"),
    "part of a degree": (lambda file: file.first["attributes"].popitem(), "no SH_DEGREE_3_COEF_6"),
    "Draco": (lambda file: file.first["extensions"].update(KHR_draco_mesh_compression={}), "Draco"),
    "meshopt": (
        lambda file: file.json["bufferViews"][0].update(extensions={"EXT_meshopt_compression": {}}),
        "needs EXT_meshopt_compression",
    ),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_wrong_file_is_refused_without_the_memory_that_it_claims(tmp_path, fault):
    spoil, cause = REFUSED[fault]
    spoil(document := Gltf(SCENE))
    with allocating_at_most(8 << 20):
        assert_refused(put(tmp_path / "scene.glb", document.glb()), cause)


def test_a_cut_glb_says_how_much_is_there(tmp_path):
    document = Gltf(SCENE)
    assert_refused(
        put(tmp_path / "a.glb", document.glb()[: -len(document.binary) // 4]), "holds 30 of 40 splats"
    )
    assert_refused(put(tmp_path / "a.glb", document.glb()[:100]), "cut short")


@pytest.mark.parametrize(("splats", "instances", "stretch"), [(1, 5000, 1), (100, 50, 2)])
def test_instances_take_little_memory_beyond_the_result(load, splats, instances, stretch):
    scene, offsets = random_scene(splats, 0), np.arange(3 * instances, dtype="f4").reshape(-1, 3) / 1000
    document = Gltf(scene)
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": document.accessor(offsets)}}}
    node = {"mesh": 0, "scale": [1, stretch, 1], "extensions": instancing}
    document.json["nodes"] = [node | {"translation": [0, 0, n]} for n in range(40)]
    del document.json["scenes"]
    load(document)  # The first load imports SciPy.
    with allocating_at_most(2 * 56 * 200_000):
        whole = load(document)
    expected = (scene.means + offsets[:, None]).reshape(-1, 3) * [1, stretch, 1]
    for n in 0, 1, 39:
        np.testing.assert_allclose(whole.means[5000 * n :][:5000], expected + np.array([0, 0, n]), atol=1e-5)
