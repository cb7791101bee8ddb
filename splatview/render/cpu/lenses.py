"""The lenses of `splatview.camera.lenses`, compiled.

Each lens becomes two small functions, which the stages call by their addresses. So no stage is compiled once
for each lens, and a new lens needs no code here.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from ...camera.lenses import Lens, distortion
from .compiling import callback, helper, inline_all, intrinsic
from .lanes import LANES, array_at, scratch_maker

inline_all(distortion)

# A lens function works in place on a table that has 16 points or pixels, one in each column.
# Projecting turns x, y and z in the first three rows into u and v. With `PROJECT_WITH_JACOBIAN`, the
# gradients of u and of v follow them. Finding rays turns u and v into a unit direction, or zero for no ray.
GRADIENTS, TABLE_ROWS = 2, 8
PROJECT, PROJECT_WITH_JACOBIAN = range(2)
DIFFERENCE_STEP = 1e-8  # The Jacobian is a finite difference, over this share of the point's distance.

SIGNATURE = types.void(types.int64, types.int64, types.int64, types.int64, types.int64)
new_table = scratch_maker(np.float32, TABLE_ROWS, LANES)


class LensFunction(NamedTuple):
    """All that `call_lens` needs. An address of zero stands for a function that will not be called."""

    address: int
    parameters: Any  # `Lens.parameters`, always with two axes.


NO_FUNCTION = LensFunction(0, np.zeros((1, 1)))


def projector(lens: Lens) -> LensFunction:
    compiled = _compile(_projector, type(lens), lens.parameters.ndim == 2)
    return LensFunction(compiled.address, np.array(lens.parameters, np.float64, order="C", ndmin=2))


def ray_finder(lens: Lens) -> LensFunction:
    compiled = _compile(_ray_finder, type(lens), lens.parameters.ndim == 2)
    return LensFunction(compiled.address, np.array(lens.parameters, np.float64, order="C", ndmin=2))


@cache
def _compile(make: Callable[..., Any], lens: type[Lens], is_table: bool) -> Any:
    function = make(lens, is_table)
    function.__qualname__ = f"{lens.name}_{function.__name__}"  # This names its file in the cache.
    return callback(function, SIGNATURE)


def _projector(lens: type[Lens], is_table: bool) -> Callable[..., None]:
    project = helper(lens.project)

    def project_points(table_address: int, address: int, rows: int, columns: int, mode: int) -> None:
        table = array_at(table_address, (TABLE_ROWS, LANES), np.float32)
        parameters = array_at(address, (rows, columns) if is_table else (columns,), np.float64)
        for lane in range(LANES):
            x, y, z = np.float64(table[0, lane]), np.float64(table[1, lane]), np.float64(table[2, lane])
            u, v = project(x, y, z, parameters)
            table[0, lane], table[1, lane] = u, v
            step = DIFFERENCE_STEP * np.sqrt(x * x + y * y + z * z)
            for axis in range(3 if mode == PROJECT_WITH_JACOBIAN else 0):
                moved_x = x + step if axis == 0 else x
                moved_y = y + step if axis == 1 else y
                moved_z = z + step if axis == 2 else z
                moved_u, moved_v = project(moved_x, moved_y, moved_z, parameters)
                table[GRADIENTS + axis, lane] = (moved_u - u) / step
                table[GRADIENTS + 3 + axis, lane] = (moved_v - v) / step

    return project_points


def _ray_finder(lens: type[Lens], is_table: bool) -> Callable[..., None]:
    ray, has_parallel_rays = helper(lens.ray), lens.has_parallel_rays

    def find_rays(table_address: int, address: int, rows: int, columns: int, mode: int) -> None:
        table = array_at(table_address, (TABLE_ROWS, LANES), np.float32)
        parameters = array_at(address, (rows, columns) if is_table else (columns,), np.float64)
        for lane in range(LANES):
            if has_parallel_rays:  # The point (u, v, 1) stands in for the direction; see `kernels.Trace`.
                table[2, lane] = 1.0
                continue
            x, y, z, has_ray = ray(np.float64(table[0, lane]), np.float64(table[1, lane]), parameters)
            length = np.sqrt(x * x + y * y + z * z)
            table[0, lane] = x / length if has_ray else 0.0
            table[1, lane] = y / length if has_ray else 0.0
            table[2, lane] = z / length if has_ray else 0.0

    return find_rays


@intrinsic
def call_lens(typing: Any, function: Any, table: Any, mode: Any) -> Any:
    """Call a `LensFunction` on a table from `new_table`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parameters = context.make_array(function[1])(context, builder, builder.extract_value(values[0], 1))
        points = context.make_array(table)(context, builder, values[1])
        lengths = [builder.extract_value(parameters.shape, axis) for axis in range(2)]
        addresses = [builder.ptrtoint(each.data, ir.IntType(64)) for each in (points, parameters)]
        arguments = [*addresses, *lengths, values[2]]
        function_type = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(
            builder.inttoptr(builder.extract_value(values[0], 0), function_type.as_pointer()), arguments
        )

    return types.none(function, table, types.int64), lower
