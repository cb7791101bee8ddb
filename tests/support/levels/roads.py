"""A long, thin scene, so that some of it is near a camera and some far."""

import json
import time

import numpy as np

import splatview as sv
from splatview.levels.levels import expand_ranges
from splatview.render.storage.clusters import CLUSTER, fields_of

from support.embedding.hosting import pixels, texture
from support.render.insides import latest_layout


def road(count=4000, degree=0, seed=0, **settings):
    """An opaque floor from z = 0 to 40, in stripes."""
    random = np.random.default_rng(seed)
    means = random.uniform((-1, 0, 0), (1, 0.02, 40), (count, 3))
    sh = random.normal(0, 0.1, (count, (degree + 1) ** 2, 3))
    sh[:, 0] += np.sin(means[:, 2:] * (1, 3, 7))
    scales = random.uniform(0.8, 1.3, (count, 3)) * (1, 0.1, 1) * (80 / count) ** 0.5
    return sv.Splats(
        means, random.normal((9, 0, 0, 0), 1, (count, 4)), scales, np.full(count, 0.9), sh, **settings
    )


def camera_at(z, ahead=1, **lens):
    return sv.Camera.look_at((0, -1, z), (0, 0, z + 3 * ahead), width=56, height=40, **lens)


def from_above(z=20, height=50):
    return sv.Camera.look_at((0, -height, z), (0, 0, z), up=(1, 0, 0), fov=36, width=56, height=40)


def drawn_clusters(renderer):
    """The shader's Cluster for each cluster of levels that any view of the latest frame draws."""
    layout = latest_layout(renderer)
    pages = layout.pages[len(layout.contents.plain_pages) :]
    return np.concatenate([np.zeros(0, CLUSTER), *(fields_of(page.words) for page in pages)])


def drawn(renderer):
    """For each instance of levels, the rows of the latest frame, in order."""
    clusters, found = drawn_clusters(renderer), {}
    for instance in np.unique(clusters["instance"]).tolist():
        own = clusters[clusters["instance"] == instance]
        found[instance] = np.sort(expand_ranges(own["first_row"].astype(int), own["count"].astype(int)))
    return found


def encoded(renderer, camera):
    device = renderer.device
    encoder, target = device.create_command_encoder(), texture(device, size=(camera.width, camera.height))
    renderer.encode(encoder, camera, target)
    device.queue.submit([encoder.finish()])
    return pixels(device, target)


def until_loaded(renderer, camera):
    """Every frame, up to the first that lacks nothing."""
    deadline = time.monotonic() + 90
    while True:
        yield encoded(renderer, camera)
        if not renderer.loading:
            return
        assert time.monotonic() < deadline, "it never finished loading"


def edit_tree(folder, edit):
    meta = json.loads((folder / "lod-meta.json").read_text())
    edit(meta)
    (folder / "lod-meta.json").write_text(json.dumps(meta))
    return folder


def leaves_of(node):
    return [leaf for child in node["children"] for leaf in leaves_of(child)] if "children" in node else [node]
