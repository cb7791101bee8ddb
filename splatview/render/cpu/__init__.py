"""The method "cpu": a rasterizer in Python, which Numba compiles. Start reading at `frame.py`.

Only `Renderer` imports this package, and only when that method is chosen, since Numba is optional.

| Module | Job |
|---|---|
| `engine` | Captures, picks and contributions, each made of frames |
| `scene`, `packing` | Which splats a view draws; their copy in the form that projection reads |
| `frame` | The stages of one view, first to last |
| `projection`, `sorting`, `blending`, `lifting` | The compiled stages |
| `records`, `tiles`, `lenses`, `rays` | What the stages share |
| `lanes`, `compiling`, `tasks` | Vector instructions, the cache of compiled code, and threads |
"""
