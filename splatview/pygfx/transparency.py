"""Mixing splats with pygfx's transparent objects, which a depth buffer alone cannot do.

At each pixel, the nearest and the farthest transparent surface cut the splats into three *slabs*: in front of
both, between them, and behind both. pygfx draws its transparent objects again over the colour of each hidden
slab, which gives that slab as it is seen through them. Every blend mode is linear in the colour under it, so
the picture is the sum of the slabs, each weighted by its coverage, and of pygfx's own picture in the rest.

This is exact for two transparent surfaces at a pixel, such as the front and back of a glass case. Where there
are more, a splat between them is tinted by the nearest one only.
"""

from functools import cache

import wgpu

from ..camera import Camera
from ..render import Renderer
from .offscreen import HostView, OffscreenRenderer

SLABS = ("front", "middle", "back")
DEPTH_FORMAT, COLOUR_FORMAT = "depth32float", "rgba8unorm-srgb"  # These are the formats of pygfx's buffers.

# The textures that a compositor keeps, each as large as the host's buffers.
TEXTURE_FORMATS = {
    "opaque_depth": DEPTH_FORMAT,
    "nearest_depth": DEPTH_FORMAT,
    "farthest_depth": DEPTH_FORMAT,
    "slab_end": DEPTH_FORMAT,
    "through_front": "rgba16float",  # All the splats up to the end of that slab, premultiplied and in sRGB.
    "through_middle": "rgba16float",
    "through_back": "rgba16float",
    "tinted_middle": COLOUR_FORMAT,  # That slab's own colour, as it is seen through the transparent objects.
    "tinted_back": COLOUR_FORMAT,
}

# Each step is one full-screen pass. It binds the textures that it reads, in this order, from binding 0.
DEPTHS = ("host_depth", "opaque_depth", "nearest_depth", "farthest_depth")
SPLATS = ("through_front", "through_middle", "through_back")
PICTURES = ("host_colour", "tinted_middle", "tinted_back")

VERTEX_SHADER = """
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(vec2u(index, index >> 1u) & vec2u(1u)) * 4.0 - 1.0, 0.0, 1.0);
}
"""

SLAB_ENDS = """
// The clip depths at which the three slabs end.
fn slab_ends(pixel: vec2i) -> vec3f {
    let nearest = textureLoad(nearest_depth, pixel, 0).r;
    let host = textureLoad(host_depth, pixel, 0).r;
    // The host's depth also has other scenes that it drew, but a transparent object may have overwritten it.
    let opaque = select(textureLoad(opaque_depth, pixel, 0).r, host, host < nearest);
    let front = min(nearest, opaque);
    return vec3f(front, clamp(textureLoad(farthest_depth, pixel, 0).r, front, opaque), opaque);
}
"""

SLAB_COLOUR = """
// A slab's colour in linear light, and the share of the pixel that it covers.
fn slab_colour(pixel: vec2i, slab: i32) -> vec4f {
    var through = array(
        vec4f(0.0),
        textureLoad(through_front, pixel, 0),
        textureLoad(through_middle, pixel, 0),
        textureLoad(through_back, pixel, 0),
    );
    let own = max(through[slab + 1] - through[slab], vec4f(0.0));
    let srgb = saturate(own.rgb / max(own.a, 1e-6));
    let light = select(pow((srgb + 0.055) / 1.055, vec3f(2.4)), srgb / 12.92, srgb <= vec3f(0.04045));
    return vec4f(light, own.a);
}
"""

WRITE_SLAB_END = """
@fragment
fn fragment(@builtin(position) position: vec4f) -> @builtin(frag_depth) f32 {
    return slab_ends(vec2i(position.xy))[SLAB];
}
"""

WRITE_SLAB = """
struct Output {
    @location(0) colour: vec4f,
    @builtin(frag_depth) depth: f32,
}

// The depth lets through the transparent surfaces that lie in front of the slab.
@fragment
fn fragment(@builtin(position) position: vec4f) -> Output {
    let pixel = vec2i(position.xy);
    let ends = slab_ends(pixel);
    let just_behind_nearest = min(bitcast<f32>(bitcast<u32>(ends.x) + 1u), ends.z);
    return Output(vec4f(slab_colour(pixel, SLAB).rgb, 1.0), select(ends.z, just_behind_nearest, SLAB == 1));
}
"""

SUM_SLABS = """
@fragment
fn fragment(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let pixel = vec2i(position.xy);
    let front = slab_colour(pixel, 0);
    return vec4f(front.rgb, 1.0) * front.a
        + textureLoad(tinted_middle, pixel, 0) * slab_colour(pixel, 1).a
        + textureLoad(tinted_back, pixel, 0) * slab_colour(pixel, 2).a
        + textureLoad(host_colour, pixel, 0) * (1.0 - textureLoad(through_back, pixel, 0).a);
}
"""


class TransparencyCompositor:
    """Draws a renderer's splats into a pygfx picture that has transparent objects in it."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer, self._device = renderer, renderer.device
        self._offscreen = OffscreenRenderer()
        self._size = (0, 0)
        self._textures: dict[str, wgpu.GPUTexture] = {}

    def encode(
        self,
        encoder: wgpu.GPUCommandEncoder,
        view: HostView,
        camera: Camera,
        host_colour: wgpu.GPUTextureView,
        host_depth: wgpu.GPUTextureView,
        target: wgpu.GPUTextureView,
    ) -> None:
        """Draw the slabs at once, and record into `encoder` the pass that writes their sum to `target`."""
        self._resize(target.size[:2])
        self._textures.update(host_colour=host_colour.texture, host_depth=host_depth.texture)
        self._offscreen.match(view, self._size)
        self._find_surfaces(view)
        self._draw_splats(view, camera)
        self._tint_hidden_slabs(view)
        self._full_screen_pass(encoder, SLAB_COLOUR + SUM_SLABS, SPLATS + PICTURES, colour=target.texture)

    def _resize(self, size: tuple[int, int]) -> None:
        if size != self._size:
            usage = "RENDER_ATTACHMENT|TEXTURE_BINDING|COPY_DST"
            self._size = size
            self._textures = {
                name: self._device.create_texture(size=(*size, 1), format=format, usage=usage)
                for name, format in TEXTURE_FORMATS.items()
            }

    def _find_surfaces(self, view: HostView) -> None:
        """Fill the depths of the opaque objects, and of the nearest and farthest transparent surface."""
        offscreen = self._offscreen
        offscreen.draw_opaque(view)
        self._keep(offscreen.depth, "opaque_depth")
        for name, compare, empty_depth in ("nearest_depth", "<", 1.0), ("farthest_depth", ">", 0.0):
            encoder = self._device.create_command_encoder()
            _begin_pass(encoder, depth=offscreen.depth, empty_depth=empty_depth).end()
            self._device.queue.submit([encoder.finish()])
            offscreen.draw_transparent_depth(view, compare)
            self._keep(offscreen.depth, name)

    def _draw_splats(self, view: HostView, camera: Camera) -> None:
        """Draw the splats three times, each time up to the end of one slab."""
        encoder, slab_end = self._device.create_command_encoder(), self._textures["slab_end"]
        for slab, name in enumerate(SLABS):
            code = f"const SLAB = {slab};" + SLAB_ENDS + WRITE_SLAB_END
            self._full_screen_pass(encoder, code, DEPTHS, depth=slab_end)
            picture = self._textures[f"through_{name}"]
            _begin_pass(encoder, colour=picture).end()
            self._renderer.encode(encoder, camera, picture, depth=slab_end, viewport=view.box)
        self._device.queue.submit([encoder.finish()])

    def _tint_hidden_slabs(self, view: HostView) -> None:
        """Let pygfx draw its transparent objects over the middle slab, and then over the back one."""
        offscreen = self._offscreen
        for slab in 1, 2:
            encoder = self._device.create_command_encoder()
            code = f"const SLAB = {slab};" + SLAB_ENDS + SLAB_COLOUR + WRITE_SLAB
            self._full_screen_pass(encoder, code, DEPTHS + SPLATS, offscreen.colour, offscreen.depth)
            self._device.queue.submit([encoder.finish()])
            offscreen.draw_transparent(view)
            self._keep(offscreen.colour, f"tinted_{SLABS[slab]}")

    def _keep(self, texture: wgpu.GPUTexture, name: str) -> None:
        """Copy one of the offscreen renderer's buffers before its next draw overwrites it."""
        encoder = self._device.create_command_encoder()
        encoder.copy_texture_to_texture({"texture": texture}, {"texture": self._textures[name]}, texture.size)
        self._device.queue.submit([encoder.finish()])

    def _full_screen_pass(
        self,
        encoder: wgpu.GPUCommandEncoder,
        code: str,
        inputs: tuple[str, ...],
        colour: wgpu.GPUTexture | None = None,
        depth: wgpu.GPUTexture | None = None,
    ) -> None:
        """Record a fragment shader that reads the named textures, and fills `colour`, `depth` or both."""
        pipeline, layout = _pipeline(self._device, code, inputs, colour is not None, depth is not None)
        entries = [
            wgpu.BindGroupEntry(binding=binding, resource=self._textures[name].create_view())
            for binding, name in enumerate(inputs)
        ]
        render_pass = _begin_pass(encoder, colour, depth)
        render_pass.set_pipeline(pipeline)
        render_pass.set_bind_group(0, self._device.create_bind_group(layout=layout, entries=entries))
        render_pass.draw(3)
        render_pass.end()


def _begin_pass(
    encoder: wgpu.GPUCommandEncoder,
    colour: wgpu.GPUTexture | None = None,
    depth: wgpu.GPUTexture | None = None,
    empty_depth: float = 1.0,
) -> wgpu.GPURenderPassEncoder:
    """Begin a render pass that clears its attachments."""
    colours, depth_attachment = [], None
    if colour is not None:
        colours.append(
            wgpu.RenderPassColorAttachment(
                view=colour.create_view(), clear_value=(0, 0, 0, 0), load_op="clear", store_op="store"
            )
        )
    if depth is not None:
        depth_attachment = wgpu.RenderPassDepthStencilAttachment(
            view=depth.create_view(),
            depth_clear_value=empty_depth,
            depth_load_op="clear",
            depth_store_op="store",
        )
    return encoder.begin_render_pass(color_attachments=colours, depth_stencil_attachment=depth_attachment)


@cache
def _pipeline(
    device: wgpu.GPUDevice, code: str, inputs: tuple[str, ...], writes_colour: bool, writes_depth: bool
) -> tuple[wgpu.GPURenderPipeline, wgpu.GPUBindGroupLayout]:
    """Compile a full-screen pass, with a binding declared for each input."""
    declarations, entries = "", []
    for binding, name in enumerate(inputs):
        declarations += f"@group(0) @binding({binding}) var {name}: texture_2d<f32>;\n"
        texture = wgpu.TextureBindingLayout(sample_type="unfilterable-float")
        entries.append(wgpu.BindGroupLayoutEntry(binding=binding, visibility="FRAGMENT", texture=texture))
    layout = device.create_bind_group_layout(entries=entries)
    module = device.create_shader_module(code=declarations + VERTEX_SHADER + code)
    depth_state = wgpu.DepthStencilState(
        format=DEPTH_FORMAT, depth_write_enabled=True, depth_compare="always"
    )
    targets = [wgpu.ColorTargetState(format=COLOUR_FORMAT)] if writes_colour else []
    pipeline = device.create_render_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        vertex=wgpu.VertexState(module=module, entry_point="vertex"),
        depth_stencil=depth_state if writes_depth else None,
        fragment=wgpu.FragmentState(module=module, entry_point="fragment", targets=targets),
    )
    return pipeline, layout
