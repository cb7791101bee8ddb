"""The method "cpu": a rasterizer in Python, which Numba compiles. Start reading at `frame.py`.

Only `Renderer` imports this package, and only when that method is chosen, since Numba is optional.

| Module | Job |
|---|---|
| `engine`, `presenting` | Captures, picks and contributions, each made of frames; `encode` |
| `scene`, `levels`, `packing` | Which splats a view draws; their copy in the form that projection reads |
| `frame`, `workspace` | The stages of one view, first to last; their memory |
| `projection` | The first stage, whose steps are `placing`, `shaping` and `colouring` |
| `sorting` | The radix sort, and binning into tiles |
| `blending`, `lifting` | The last stages, for images and for features. Both are built on `walking` |
| `records`, `grid`, `lenses`, `rays` | What the stages share |
| `lanes`, `compiling`, `tasks` | Vector instructions; the cache of compiled code; threads |
"""
