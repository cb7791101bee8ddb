"""Exclusive prefix sums of u32 arrays."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import wgpu

from ..common.attributes import NoTypos
from ..gpu import memory
from ..gpu.adapters import checked_device
from ..gpu.native import Dispatch
from ..gpu.shaders import Compiler, ceil_div
from .check import sorting_compiler
from .counted import CountedWork, check_buffers

THREADS = 256
PER_THREAD = 8
BLOCK = THREADS * PER_THREAD
MOST_SPANS = 2048  # each workgroup adds up the spans before it
ONE_GROUP_BLOCKS = 2  # up to here, one workgroup is quicker than a second dispatch


def _dispatches(
    compiler: Compiler, inputs: Sequence[Any], outputs: Sequence[Any], totals: Any, count: Any
) -> list[Dispatch]:
    capacity = inputs[0].size // 4
    blocks = ceil_div(capacity, BLOCK)
    span = blocks if blocks <= ONE_GROUP_BLOCKS else ceil_div(blocks, MOST_SPANS)
    spans = ceil_div(blocks, span)
    shape = np.array([capacity, span * BLOCK], np.uint32)
    resources = {
        "shape": memory.upload(compiler.device, "scan shape", shape, memory.Usage.UNIFORM),
        "span_sums": memory.create_buffer(compiler.device, "span sums", 8 * spans),
        **{
            "first_in": inputs[0],
            "first_out": outputs[0],
            "second_in": inputs[-1],
            "second_out": outputs[-1],
        },
        **{"totals": totals, "count": count},
    }
    scan = partial(
        compiler.shader,
        "sort/prefix_sum",
        THREADS=THREADS,
        PER_THREAD=PER_THREAD,
        TWO_ARRAYS=len(inputs) == 2,
    )
    return [scan(REDUCE=step).dispatch(spans, resources) for step in (True, False)[spans == 1 :]]


class BoundScan(CountedWork):
    """Arrays bound to a PrefixSum. totals holds one u32 for each."""

    totals: wgpu.GPUBuffer


class PrefixSum(NoTypos):
    """Exclusive sums, modulo 2**32, of one or two u32 arrays at once."""

    device: wgpu.GPUDevice

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = checked_device(device)
        self._compiler = sorting_compiler(device)  # the sort is built on the same scan

    def bind(
        self,
        inputs: Sequence[wgpu.GPUBuffer],
        outputs: Sequence[wgpu.GPUBuffer],
        count: wgpu.GPUBuffer | None = None,
    ) -> BoundScan:
        """Build the bind groups. The inputs' size is the capacity; count's first u32 is the length."""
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
        """Record the scan of count elements; by default, of as many as bound.count says on the GPU."""
        BoundScan.checked(self, bound).record(encoder, count)
