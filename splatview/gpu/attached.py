"""State that lives as long as a wgpu object does.

It is kept on the object. A WeakKeyDictionary would never free it, because shaders, buffers and bind groups
refer back to the device or texture that would be their key.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import wgpu

T = TypeVar("T")


def attached(thing: object) -> dict[Any, Any]:
    """Return splatview's own dictionary on a wgpu object."""
    return thing.__dict__.setdefault("_splatview", {})


def per_device(device: wgpu.GPUDevice, key: Hashable, make: Callable[[], T]) -> T:
    """Return what make() gave when this key was first asked of this device."""
    made = attached(device)
    if key not in made:
        made[key] = make()
    return made[key]
