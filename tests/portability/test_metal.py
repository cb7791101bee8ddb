"""What the product asks of a device on Metal."""

import numpy as np
import pytest

import splatview as sv

from support.devices import APPLE, disguised, new_device
from support.portability.variants import noting_shaders, variants
from support.render.scenes import CAMERA, cloud

pytestmark = pytest.mark.mesa


@pytest.mark.parametrize("name", ["Apple M1", "AMD Radeon Pro 5500M", "Intel(R) Iris(TM) Plus Graphics"])
def test_only_apple_s_gpus_get_subgroups(name):
    codes = variants(disguised(new_device(), **APPLE | {"device": name}), 2)
    assert any("subgroup" in code for code in codes) == (name == "Apple M1")


@pytest.mark.parametrize("method", ["quads", "tiles"])
def test_more_instances_take_no_more_pipelines(method):
    device, counts = disguised(new_device(), **APPLE), []
    with noting_shaders(device) as codes:
        renderer = sv.Renderer(device=device, method=method)
        for instances in 1, 2, 3, 9, 70, 600:
            while len(renderer.instances) < instances:
                renderer.add(cloud(5), np.eye(4))
            renderer.capture(CAMERA)
            counts.append(len(codes))
    assert counts[0] > 5 and set(counts) == {counts[0]}
