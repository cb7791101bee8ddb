"""Adapters, devices, shaders and memory. Nothing in this package knows about splats.

`adapters`, `AdapterInfo`, `open_device` and `describe` are public. The rest is internal:

| Module | Job |
|---|---|
| `adapters` | Finds adapters, opens devices, and checks the wgpu objects that callers pass in |
| `wgsl`, `shaders` | Preprocess WGSL; compile it and bind its resources by name |
| `commands`, `recording` | Describe GPU commands; record them and read results back |
| `memory`, `parameters` | Create and fill buffers and textures |
| `timers` | Time commands |
| `trust` | Checks a driver at its first use, and remembers the verdicts |
"""

from .adapters import AdapterInfo, adapters, describe, no_gpu_advice, open_device

__all__ = ["AdapterInfo", "adapters", "describe", "no_gpu_advice", "open_device"]
