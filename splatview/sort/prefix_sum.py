"""Exclusive prefix sums of u32 arrays.

The input is cut into *spans*, and each span has a workgroup, which works through it a *block* at a time.
One dispatch sums each span. A second scans each span, starting from the sums of those before it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import wgpu

from ..gpu import memory
from ..gpu.adapters import checked_device
from ..gpu.commands import Dispatch
from ..gpu.shaders import Compiler, ceil_div
from .bound import BoundWork, check_buffers
from .check import sorting_compiler

THREADS = 256
ELEMENTS_PER_THREAD = 8
BLOCK = THREADS * ELEMENTS_PER_THREAD
MAX_SPANS = 2048  # Each workgroup adds up the sums of all the spans before its own.
MAX_BLOCKS_FOR_ONE_SPAN = 2  # Up to here, a single workgroup is quicker than a second dispatch.


def _dispatches(
    compiler: Compiler, inputs: Sequence[Any], outputs: Sequence[Any], totals: Any, count: Any
) -> list[Dispatch]:
    capacity = inputs[0].size // 4
    blocks = ceil_div(capacity, BLOCK)
    span_blocks = blocks if blocks <= MAX_BLOCKS_FOR_ONE_SPAN else ceil_div(blocks, MAX_SPANS)
    spans = ceil_div(blocks, span_blocks)
    shape = np.array([capacity, span_blocks * BLOCK], np.uint32)
    resources = {
        "shape": memory.upload(compiler.device, "scan shape", shape, memory.Usage.UNIFORM),
        "span_sums": memory.create_buffer(compiler.device, "span sums", 8 * spans),
        "first_in": inputs[0],
        "first_out": outputs[0],
        "second_in": inputs[-1],
        "second_out": outputs[-1],
        "totals": totals,
        "count": count,
    }
    constants: Any = {"THREADS": THREADS, "PER_THREAD": ELEMENTS_PER_THREAD, "TWO_ARRAYS": len(inputs) == 2}
    scan = compiler.shader("sort/prefix_sum", REDUCE=False, **constants).dispatch(spans, resources)
    if spans == 1:
        return [scan]
    return [compiler.shader("sort/prefix_sum", REDUCE=True, **constants).dispatch(spans, resources), scan]


class BoundScan(BoundWork):
    """Arrays that are ready to be summed, from `PrefixSum.bind`.

    Attributes:
        totals: A buffer that receives the sum of each array, as one u32 each. It can be the count of a sort.
        count: A buffer whose first u32 is the number of elements to sum. The GPU reads it when the scan
            runs, and clamps it to the capacity. One that `bind` made starts out as the capacity.
        capacity: The number of u32 in an input.
    """

    __slots__ = ("totals",)

    totals: wgpu.GPUBuffer


class PrefixSum:
    """Exclusive prefix sums, modulo 2**32, of one or two u32 arrays at once.

    Args:
        device: Any wgpu device.

    Raises:
        TypeError: `device` is not a wgpu device.
        DeviceError: The device is lost, or its driver fails the check at first use.
    """

    __slots__ = ("_compiler", "device")

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = checked_device(device)
        self._compiler = sorting_compiler(device)  # The sort's check covers the scan that both are built on.

    def bind(
        self,
        inputs: Sequence[wgpu.GPUBuffer],
        outputs: Sequence[wgpu.GPUBuffer],
        count: wgpu.GPUBuffer | None = None,
    ) -> BoundScan:
        """Bind your storage buffers. Do this once, and scan many times.

        Args:
            inputs: One or two buffers of u32, of one size, which sets the capacity.
            outputs: A buffer for each input's sums. It is another buffer than the input, and no smaller.
            count: A buffer whose first u32 is the number of elements. By default, one is created.

        Returns:
            The bound buffers.

        Raises:
            TypeError: `inputs` or `outputs` is not a list of wgpu buffers.
            ValueError: The numbers or sizes of the buffers do not match, or one is unfit in any of the ways
                that `RadixSorter.bind` lists.
            DeviceError: A buffer exceeds the device's limit for a binding, or memory ran out.
        """
        if not (isinstance(inputs, Sequence) and isinstance(outputs, Sequence)):
            raise TypeError("inputs and outputs must be lists of buffers")
        if len(inputs) not in (1, 2) or len(outputs) != len(inputs):
            raise ValueError(
                f"give one or two inputs and as many outputs; got {len(inputs)} and {len(outputs)}"
            )
        named: dict[str, Any] = {f"inputs[{i}]": buffer for i, buffer in enumerate(inputs)}
        named |= {f"outputs[{i}]": buffer for i, buffer in enumerate(outputs)}
        check_buffers(self.device, named | {"count": count})
        size = inputs[0].size
        if inputs[-1].size != size or min(output.size for output in outputs) < size:
            sizes = ", ".join(f"{name}: {buffer.size}" for name, buffer in named.items())
            raise ValueError(f"inputs must be of one size, and outputs no smaller; in bytes, {sizes}")

        totals = memory.create_buffer(self.device, "totals", 4 * len(inputs))
        build = partial(_dispatches, self._compiler, inputs, outputs, totals)
        bound = BoundScan(self, self.device, size // 4, named | {"totals": totals, "count": count}, build)
        bound.totals = totals
        return bound

    def encode(self, encoder: wgpu.GPUCommandEncoder, bound: BoundScan, count: int | None = None) -> None:
        """Record a scan. Outputs past the count are not touched.

        Args:
            encoder: A command encoder of the same device.
            bound: What this object's `bind` returned.
            count: The number of elements, for this one scan. By default the GPU reads it from `bound.count`.

        Raises:
            TypeError: An argument is not of the type that it should be.
            ValueError: `count` is outside 0 to the capacity, another `PrefixSum` bound the buffers, one of
                them is destroyed or mapped, or the encoder is another device's.
            DeviceError: The device is lost.
        """
        BoundScan._checked(self, bound)._record(encoder, count)
