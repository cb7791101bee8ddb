"""The last stage of encode, where compute cannot write the host's target: a draw of the finished image."""

from ...gpu.native import Draw
from .stage import Context, Step


def draw(frame: Context) -> list[Step]:
    setup = frame.setup
    assert setup.composite
    format, linear, over, shown = setup.composite
    used_tiles = over and setup.method == "tiles"
    switches = {"LINEAR": linear, "OVER": over, "USED_TILES": used_tiles, "SHOWN": shown, "SHOWING": True}
    shader = frame.shader("composite", targets=(format,), blend=over, **switches)
    bound = [shader.bind(frame)]
    vertices = 6 * frame.buffers.tiles if used_tiles else 3
    return [
        lambda inputs: [
            Draw(
                shader.name,
                shader,
                bound,
                [inputs.textures["target"]],
                (*inputs.origin, *setup.size),
                vertices,
            )
        ]
    ]
