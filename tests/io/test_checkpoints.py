"""Checkpoints are read without PyTorch, and nothing in them runs."""

import os
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support.scene_checks import allocating_at_most, assert_refused, assert_same, put, random_scene, strict
from support.scene_writers import C0, View, checkpoint, params, zipped
from support.shared import SHARED, needs_shared

pytestmark = strict

SCENE = random_scene()
PARAMS = params(SCENE)


def packed(content):
    return zipped(checkpoint(content), "archive/")


def gsplat(scene=SCENE, **changes):
    return {"step": 6999, "splats": params(scene) | changes}


def splatfacto(prefix="_model.gauss_params.", **changes):
    named = {name: PARAMS[name] for name in ("means", "quats", "scales")}
    named |= {"opacities": PARAMS["opacities"][:, None], "features_dc": SCENE.sh[:, 0]}
    named |= {"features_rest": PARAMS["shN"]} | changes
    return {"pipeline": {prefix + name: values for name, values in named.items()}, "optimizers": {0: None}}


def inria(degree=2, **changes):
    ordered = ((PARAMS | changes)[name] for name in ("means", "sh0", "shN", "scales", "quats", "opacities"))
    return (degree, *ordered, *[np.zeros(40)] * 3, {"state": {}}, 4.9), 7000


# The opcodes with which OmegaConf 2.3 pickles a config: objects, their state, and a defaultdict.
OMEGACONF = (
    b"comegaconf.dictconfig\nDictConfig\n)\x81}("
    b"X\1\0\0\0acomegaconf.base\nContainerMetadata\n)\x81}(X\1\0\0\0bctyping\nAny\n"
    b"X\1\0\0\0cccollections\ndefaultdict\nc__builtin__\ndict\n\x85RX\1\0\0\0d}subub"
)


def threedgrut(**changes):
    return {
        "positions": PARAMS["means"],
        "rotation": PARAMS["quats"],
        "scale": PARAMS["scales"],
        "density": PARAMS["opacities"][:, None],
        "features_albedo": SCENE.sh[:, 0],
        "features_specular": PARAMS["shN"].reshape(len(SCENE), -1),
        "n_active_features": 2,
        "config": OMEGACONF,
        **changes,
    }


@pytest.fixture
def load(tmp_path):
    return lambda content: sv.load(put(tmp_path / "model", packed(content)))


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        *(f"gsplat/ckpts/ckpt_6999_rank{n}.pt" for n in "01"),
        "inria/chkpnt7000.pth",
        "nerfstudio/step-000029999.ckpt",
    ],
)
def test_checkpoints_that_pytorch_saved_give_their_splats(name):
    splats = sv.load(SHARED / "runs/checkpoints" / name)
    assert_same(splats, sv.load(SHARED / "scenes/train-1000.ply")[:200])
    assert splats.up == ((0, 0, 1) if "nerfstudio" in name else (0, -1, 0))


LAYOUTS = {
    "gsplat": gsplat(),
    "bare parameters": PARAMS,
    "splatfacto": splatfacto(),
    "old splatfacto": splatfacto("_model."),
    "splatfacto on several GPUs": splatfacto("_model.module.gauss_params."),
    "INRIA": inria(),
    "3DGRUT": threedgrut(),
    "big-endian doubles": {name: values.astype(">f8") for name, values in PARAMS.items()},
    "views of one storage": gsplat(
        sh0=View(SCENE.sh.ravel(), 0, (40, 1, 3), (27, 3, 1)),
        shN=View(SCENE.sh.ravel(), 3, (40, 8, 3), (27, 3, 1)),
    ),
    "transposed": gsplat(means=View(SCENE.means.T.ravel(), 0, (40, 3), (1, 40))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_checkpoint_layout_gives_the_same_splats(load, layout):
    assert_same(load(LAYOUTS[layout]), SCENE)


def test_a_checkpoint_brings_its_active_degree_kernel_and_colour_activation(load):
    assert load(threedgrut()).kernel == "ray"
    assert_same(load(inria(1)), replace(SCENE, sh=SCENE.sh[:, :4]))
    discs = load(inria(scales=PARAMS["scales"][:, :2]))
    assert discs.kernel == "disc"
    assert_same(discs, replace(SCENE, scales=SCENE.scales * [1, 1, 0]))
    plain = load(splatfacto(features_rest=SCENE.sh[:, :0]))
    np.testing.assert_allclose(0.5 + C0 * plain.sh, 1 / (1 + np.exp(-SCENE.sh[:, :1])), atol=1e-6)


def test_all_ranks_of_the_step_are_joined_in_order(tmp_path):
    put(tmp_path, {f"ckpt_9_rank{n}.pt": packed(gsplat(SCENE[3 * n : 3 * n + 3])) for n in range(11)})
    path = put(tmp_path, {"ckpt_99_rank10.pt": b""}) / "ckpt_9_rank2.pt"
    assert_same(sv.load(path), SCENE[:33])
    assert_refused(path, "33 splats, over the limit", max_splats=32)
    put(tmp_path, {"ckpt_9_rank0.pt": packed(gsplat())[:-50]})
    assert_refused(path, "ckpt_9_rank0.pt.*cut short")
    (tmp_path / "ckpt_9_rank0.pt").unlink()
    assert_refused(path, "11 GPUs.*ckpt_9_rank0.pt, is not beside it")


def test_a_missing_last_rank_is_noticed_from_the_other_steps(tmp_path):
    names = "ckpt_9_rank0.pt", "ckpt_9_rank1.pt", "ckpt_99_rank0.pt"
    put(tmp_path, {name: packed(gsplat()) for name in names})
    assert len(sv.load(tmp_path / "ckpt_9_rank0.pt")) == 80
    assert_refused(tmp_path / "ckpt_99_rank0.pt", "2 GPUs.*ckpt_99_rank1.pt, is not beside it")


def test_the_optimisers_tensors_are_not_read(tmp_path):
    path = put(tmp_path / "a.pt", packed(gsplat() | {"optimizer": np.zeros(1 << 20)}))
    with allocating_at_most(4 << 20):
        assert_same(sv.load(path), SCENE)


def means(offset=0, shape=(40, 3), strides=(3, 1)):
    return gsplat(means=View(SCENE.means.ravel(), offset, shape, strides))


REFUSED = {
    "an offset past the end": (means(1), "reach value 120 of a storage that holds 120"),
    "a stride past the end": (means(strides=(2**40, 1)), "reach value"),
    "a negative stride": (means(117, strides=(-3, 1)), "out of range"),
    "too few strides": (means(strides=(3,)), "does not make a tensor"),
    "unequal counts": (means(shape=(39, 3)), r"quats have shape \(40, 4\)"),
    "integers": (gsplat(quats=np.ones((40, 4), "i8")), "LongStorage"),
    "no opacities": (gsplat(opacities=None), "no tensor of opacities"),
    "app_opt": (gsplat(features=SCENE.means, colors=SCENE.means), "app_opt: a neural network"),
    "3DGRUT's textures": (threedgrut(features=SCENE.means), "harmonic textures: a neural network"),
    "a NeRF": ({"pipeline": {"_model.field.aabb": SCENE.means}}, "other than splatfacto: a neural network"),
    "Scaffold-GS": (((SCENE.means, SCENE.sh), 7), "Scaffold-GS"),
    "another model": ({"weight": SCENE.means}, "not a checkpoint of gsplat"),
    "a huge memo": (b"Nr\xff\xff\xff\x7f", "not a checkpoint"),
    "a key that never hashes": (b"})q\0" + b"h\0\x86q\0" * 200 + b"Ns", "not a checkpoint"),
    "a huge pickle": (b"}" * (3 << 20), "far more"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_wrong_checkpoint_is_refused(tmp_path, fault):
    content, cause = REFUSED[fault]
    path = put(tmp_path / "a.pt", packed(content))
    with allocating_at_most(8 << 20):
        assert_refused(path, cause)


@pytest.mark.parametrize("protocol", [2, 4])
def test_no_code_in_a_checkpoint_runs(tmp_path, protocol):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    data = pickle.dumps(MakesFolder(), protocol)
    assert_refused(put(tmp_path / "a.pt", zipped({"a/data.pkl": data})), "mkdir.*no code in a file is run")
    assert_refused(put(tmp_path / "a.ckpt", data), "never unpickled.*Splats.from_params")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_pickle_with_pieces_changed_gives_splats_or_a_format_error(tmp_path):
    rng, outcomes = random.Random(0), set()
    samples = [checkpoint(LAYOUTS[name]) for name in ("gsplat", "splatfacto", "INRIA", "3DGRUT")]
    for _ in range(int(os.environ.get("SPLATVIEW_DAMAGE_ROUNDS", 150)) * 4):
        files = rng.choice(samples)
        data = bytearray(files["data.pkl"])
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        if rng.random() < 0.5:  # one of the small numbers: an offset, a size or a stride
            data[data.find(b"K", at) + 1] = rng.choice([0, 1, 2, 41, 255])
        else:
            data[at : at + rng.randrange(4)] = rng.choice(
                [rng.randbytes(1), data[other : other + rng.randrange(9)]]
            )
        try:
            outcomes.add(len(sv.load(put(tmp_path / "a.pt", zipped(files | {"data.pkl": data}, "a/", 0)))))
        except sv.FormatError as error:
            assert "\n" not in str(error)
            outcomes.add("refused")
    assert outcomes == {40, "refused"}
