"""Splats and a spinning cube in a plain wgpu loop, each hiding the other where it is in front.

python examples/wgpu_loop.py [SCENE]
"""

import sys
import time

import numpy as np
import wgpu
from rendercanvas.auto import RenderCanvas, loop

import splatview as sv
from splatview.camera import bulk_sphere
from splatview.demo import load_demo

CUBE_SHADER = """
@group(0) @binding(0) var<uniform> to_clip: mat4x4f;

struct Corner { @builtin(position) position: vec4f, @location(0) local: vec3f }

// A cube from -1 to 1 as one strip of 14 vertices. Each mask holds one coordinate of them all.
@vertex fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let local = vec3f((vec3u(0x287au, 0x02afu, 0x31e3u) >> vec3u(index)) & vec3u(1u)) * 2.0 - 1.0;
    return Corner(to_clip * vec4f(local, 1.0), local);
}

@fragment fn fragment(corner: Corner) -> @location(0) vec4f {
    let reach = abs(corner.local);
    let face = vec3f(reach == vec3f(max(reach.x, max(reach.y, reach.z))));
    return vec4f(vec3f(0.1, 0.3, 0.8) * dot(face, vec3f(0.6, 1.2, 0.9)), 1.0);
}
"""

splats = sv.load(sys.argv[1]) if len(sys.argv) > 1 else load_demo()
centre, radius = bulk_sphere(splats)
first_view = sv.Camera.framing(splats)

# The host's own device. Any will do, but these features make splats faster where it has them.
adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
features = {"subgroup", "subgroup-barrier", "immediates"} & adapter.features
device = adapter.request_device_sync(required_features=list(features))
renderer = sv.Renderer(splats, device=device)

canvas = RenderCanvas(size=(960, 600), title="Splats and a mesh", update_mode="continuous", max_fps=60)
context = canvas.get_context("wgpu")
target_format = context.get_preferred_format(adapter)
context.configure(device=device, format=target_format)

module = device.create_shader_module(code=CUBE_SHADER)
pipeline = device.create_render_pipeline(
    layout="auto",
    vertex={"module": module},
    primitive={"topology": "triangle-strip"},
    depth_stencil={"format": "depth32float", "depth_write_enabled": True, "depth_compare": "less"},
    fragment={"module": module, "targets": [{"format": target_format}]},
)
uniform = device.create_buffer(size=64, usage="UNIFORM|COPY_DST")
bind_group = device.create_bind_group(
    layout=pipeline.get_bind_group_layout(0), entries=[{"binding": 0, "resource": uniform}]
)
depth = None


def cube_to_world(seconds: float) -> np.ndarray:
    cos, sin = np.cos(seconds), np.sin(seconds)
    matrix = np.eye(4)
    matrix[:3, :3] = 0.22 * radius * np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    matrix[:3, 3] = centre
    return matrix


def draw(seconds: float) -> None:
    global depth
    target = context.get_current_texture()
    if depth is None or depth.size != target.size:
        usage = "RENDER_ATTACHMENT|TEXTURE_BINDING"  # splatview reads it as a texture
        depth = device.create_texture(size=target.size, format="depth32float", usage=usage)

    camera = first_view.refitted(target.width, target.height)
    view, projection = camera.to_matrices()
    to_clip = projection @ view @ cube_to_world(seconds)
    device.queue.write_buffer(uniform, 0, to_clip.astype(np.float32).tobytes(order="F"))

    encoder = device.create_command_encoder()
    colour = {"view": target.create_view(), "clear_value": (0.02, 0.03, 0.05, 1)}
    meshes = encoder.begin_render_pass(
        color_attachments=[{**colour, "load_op": "clear", "store_op": "store"}],
        depth_stencil_attachment={
            "view": depth.create_view(),
            "depth_clear_value": 1,
            "depth_load_op": "clear",
            "depth_store_op": "store",
        },
    )
    meshes.set_pipeline(pipeline)
    meshes.set_bind_group(0, bind_group)
    meshes.draw(14)
    meshes.end()
    renderer.encode(encoder, camera, target, depth=depth)  # after the opaque meshes
    device.queue.submit([encoder.finish()])


canvas.request_draw(lambda: draw(time.perf_counter()))

if __name__ == "__main__":
    loop.run()
