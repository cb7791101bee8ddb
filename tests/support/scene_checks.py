"""What the tests of scene files share: a random scene, and assertions about what a file loads as."""

import json
import re
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

import splatview as sv

strict = pytest.mark.filterwarnings("error")  # a warning that a test does not expect fails it


def random_scene(count=40, degree=2, seed=0):
    """Splats whose values every format can hold."""
    rng = np.random.default_rng(seed)
    quats = rng.normal(size=(count, 4))
    return sv.Splats(
        rng.uniform(-3, 3, (count, 3)),
        quats / np.linalg.norm(quats, axis=1, keepdims=True),
        np.exp(rng.uniform(-5, -1, (count, 3))),
        rng.uniform(0.05, 0.95, count),
        rng.uniform(-0.9, 0.9, (count, (degree + 1) ** 2, 3)),
    )


def joined(*scenes):
    """The scenes in order, with zeros for the SH that one of lower degree lacks."""
    most = max(scene.sh.shape[1] for scene in scenes)
    sh = [np.pad(scene.sh, ((0, 0), (0, most - scene.sh.shape[1]), (0, 0))) for scene in scenes]
    rest = ([getattr(scene, name) for scene in scenes] for name in ("means", "quats", "scales", "opacities"))
    return sv.Splats(*map(np.concatenate, [*rest, sh]))


def assert_same(found, expected, tolerance=2e-6, **tolerances):
    """Scales are compared by ratio, and quaternions up to their sign."""
    assert (len(found), found.sh_degree) == (len(expected), expected.sh_degree)
    signs = np.sign((found.quats * expected.quats).sum(axis=1, keepdims=True))
    for name in "means", "quats", "scales", "opacities", "sh":
        values = getattr(found, name) * (signs if name == "quats" else 1)
        limit = {"rtol" if name == "scales" else "atol": tolerances.get(name, tolerance)}
        np.testing.assert_allclose(values, getattr(expected, name), err_msg=name, **{"rtol": 0} | limit)


def put(path, content):
    """Write bytes as a file, or a mapping of names to contents as a folder."""
    if isinstance(content, dict):
        for name, inner in content.items():
            put(path / name, inner)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def edited(files, edit, name="meta.json"):
    """The files, after edit has changed one's JSON in place."""
    document = json.loads(files[name])
    edit(document)
    return files | {name: json.dumps(document).encode()}


def assert_refused(path, cause, **options):
    with pytest.raises(sv.FormatError) as caught:
        sv.load(path, **options)
    named, _, said = str(caught.value).partition(": ")
    assert named.startswith(str(path))
    assert re.search(cause, said), said


@contextmanager
def allocating_at_most(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] <= size
    finally:
        tracemalloc.stop()
