"""Work for other processes. It imports no pytest, which the Windows Python lacks."""

from dataclasses import replace

import numpy as np

import splatview as sv
from splatview.demo import load_demo
from splatview.gpu import describe, open_device
from splatview.sort import RadixSorter

from support.devices import DISCRETE, assert_no_fallback, disguised, new_device
from support.render.scenes import CAMERA, cloud
from support.sort.checks import ALGORITHMS, check_device, check_sort, random_words


def demo_from_close_by(width=160, height=90):
    """Return the demo and a camera that sees only part of it, so that the depth sort must drop the rest."""
    splats = load_demo()[::3]
    whole = sv.Camera.framing(splats, width=width, height=height)
    return splats, replace(whole, K=whole.K * [[2, 1, 1], [1, 2, 1], [1, 1, 1]])


def depth_keys(bits):
    """Return a scene's depths as sort keys. Neighbours share their high digits, as random keys do not."""
    splats, camera = demo_from_close_by()
    depths = (splats.means - camera.position) @ camera.view[2, :3]
    if bits == 32:
        return depths.astype(np.float32).view(np.uint32)
    return ((depths - depths.min()) / np.ptp(depths) * (2**bits - 1)).astype(np.uint32)


def sort_depths(device, algorithms=ALGORITHMS):
    for algorithm in algorithms:
        for bits in 16, 32:
            sorter, keys = RadixSorter(device, bits, algorithm), depth_keys(bits)
            check_sort(sorter, keys, label="depths")
            check_sort(sorter, random_words(len(keys)), label="random")


def sort_everything():
    check_device()
    sort_depths(open_device(), ["auto"])


def frames(device):
    """What is compared between back ends, by name."""
    splats, camera = demo_from_close_by(640, 360)
    with sv.Renderer(splats, device=device, method="tiles") as renderer:
        yield "demo", renderer.capture(camera, depth=True)
    with sv.Renderer(cloud(spread=3), device=device, method="tiles") as renderer:
        yield "4K", renderer.capture(CAMERA.resized(3840, 2160), depth=True)
    with sv.Renderer(device=device, method="tiles") as renderer:
        for seed, kernel in enumerate(["ellipse", "disc", "ray"]):
            renderer.add(cloud(200, seed, degree=3, kernel=kernel))
        lens = replace(CAMERA, distortion=(-0.2, 0.05, 0.01, -0.01))
        views = [CAMERA.view, sv.Camera.look_at((-3, 1, 2), (0, 0, 0)).view]
        around = {
            "background": np.random.default_rng(0).random((lens.height, lens.width, 3)),
            "occluder": np.tile(np.linspace(3, 8, lens.width), (lens.height, 1)),
        }
        for depth in "expected", "median":
            options = {"depth": depth, "ids": True, "normals": True, **around}
            yield f"batch, {depth}", renderer.capture_batch(lens, views, **options)


def per_splat_results(device):
    """Features and contributions, by name, of a moving scene with hidden splats and crowded tiles."""
    count, random = 3000, np.random.default_rng(0)
    motion = sv.Motion(random.random(count), np.ones(count), random.normal(0, 0.1, (count, 1, 3)))
    splats = cloud(count, attributes={"feature": random.normal(size=(count, 5))}, motion=motion)
    weights = random.random((CAMERA.height, CAMERA.width, 3))
    with sv.Renderer(device=device, method="tiles") as renderer:
        renderer.add(splats).hidden = random.random(count) < 0.2
        (plain,) = renderer.contributions([CAMERA])
        (weighted,) = renderer.contributions([CAMERA], [weights])
        features = renderer.capture(CAMERA, features="feature").features
    return {"features": features, "total": plain.total, "peak": plain.peak, "weighted total": weighted.total}


def save_per_splat_results(path):
    np.savez(path, **per_splat_results(open_device()))


def assert_per_splat_results_match(path):
    """Compare what another process saved with this one's, to 0.1% of each array's greatest value."""
    saved = np.load(path)
    for name, expected in per_splat_results(open_device()).items():
        assert np.mean(expected != 0) > 0.1, f"{name} is nearly empty"
        np.testing.assert_allclose(
            saved[name], expected, rtol=0, atol=1e-3 * abs(expected).max(), err_msg=name
        )


def on_dx12(path):
    """Sort, and save the frames, as a desktop's GPU would."""
    device = disguised(new_device(), **DISCRETE)
    assert describe(device).backend == "D3D12"
    sort_depths(device)
    np.savez(path, **{f"{name} {field}": a for name, f in frames(device) for field, a in f.arrays().items()})
    np.savez(f"{path} per splat", **per_splat_results(device))
    assert_no_fallback(device)
