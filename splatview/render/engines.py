"""A renderer's engines and its device, each of which is opened only when it is first needed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import wgpu

from ..camera import Camera
from ..errors import SplatviewError
from ..gpu.adapters import check_usable, open_device
from .engine import Engine
from .first_use.choice import CheckedPaths, working_method
from .gpu_engine import GpuEngine
from .host import EncodeCall
from .instance_table import InstanceTable
from .method_choice import CPU, resolved_method
from .settings import RenderOptions

if TYPE_CHECKING:
    from .cpu.engine import CpuEngine
    from .cpu.presenting import Presenter


class Engines:
    """Keeps the engine of the method in use, and gives every engine the same settings.

    Each engine has its own copy of the splats, so a change of method closes the one that is not needed. Both
    are open only if the method is "cpu" and `encode` has been given a depth buffer, which needs the shaders.
    """

    __slots__ = (
        "_cpu",
        "_device",
        "_gpu",
        "_host_engine",
        "_is_closed",
        "_presenter",
        "_table",
        "budget",
        "options",
    )

    def __init__(self, table: InstanceTable, device: wgpu.GPUDevice | None, method: str) -> None:
        self.options = RenderOptions()
        self.budget: int | None = None
        self._table = table
        self._device = device
        self._gpu: GpuEngine | None = None
        self._cpu: CpuEngine | None = None
        self._presenter: Presenter | None = None
        self._host_engine: Engine | None = None  # With the method "cpu", the one that `encode` last used.
        self._is_closed = False
        self.set_method(method)

    @property
    def device(self) -> wgpu.GPUDevice:
        if self._device is None:
            self._device = open_device()
        return self._device

    def current(self, probe_device: bool = True) -> Engine:
        """Return the engine of the method in use, or raise if it can no longer draw."""
        engine = self._cpu or self._gpu
        if self._is_closed or engine is None:
            raise SplatviewError("This renderer is closed")
        if probe_device:
            engine.check_usable()
        return engine

    def latest_for_host(self) -> Engine:
        current = self.current()
        return self._host_engine or current

    def set_method(self, method: str) -> None:
        """If this raises, the method stays as it was."""
        if self._is_closed:
            raise SplatviewError("This renderer is closed")
        method = resolved_method(method, self._device)
        if method == CPU:
            self._open_cpu()
            self._drop(self._gpu)
            self._gpu = None
        else:
            check_usable(self.device)
            method = working_method(self.device, method)
            self._open_gpu(method)
            self._drop(self._cpu)
            self._cpu = None
        self._host_engine = None
        self.change_options(method=method)

    def change_options(self, **changes: Any) -> None:
        self.options = self.options._replace(**changes)
        if self._cpu is not None:
            self._cpu.options = self.options
        if self._gpu is not None:
            method = self._gpu.options.method if self.options.method == CPU else self.options.method
            self._gpu.options = self.options._replace(method=method)

    def set_budget(self, budget: int | None) -> None:
        self.current()
        if budget != self.budget:
            for engine in filter(None, (self._cpu, self._gpu)):
                engine.set_budget(budget)
            self.budget = budget

    def encode(self, encoder: wgpu.GPUCommandEncoder, camera: Camera, call: EncodeCall) -> None:
        if self._cpu is None:
            assert self._gpu is not None
            check_usable()
            self._gpu.encode(encoder, camera, call)
            return
        check_usable(self.device)
        if call.depth is None:
            from .cpu.presenting import Presenter

            self._presenter = self._presenter or Presenter(self.device)
            self._host_engine = self._cpu
            self._presenter.encode(self._cpu, encoder, camera, call)
        else:
            self._host_engine = engine = self._gpu or self._open_gpu(working_method(self.device, "auto"))
            engine.encode(encoder, camera, call)

    def _open_gpu(self, method: str) -> GpuEngine:
        if self._gpu is None:
            options = self.options._replace(method=method)
            self._gpu = GpuEngine(self.device, self._table, options, CheckedPaths(self.device))
            self._gpu.set_budget(self.budget)
        return self._gpu

    def _open_cpu(self) -> None:
        if self._cpu is None:
            # This imports Numba, which is optional and slow.
            from .cpu.engine import CpuEngine

            self._cpu = CpuEngine(self._table, self.options)
            self._cpu.set_budget(self.budget)

    def _drop(self, engine: Engine | None) -> None:
        if engine is not None:
            self._table.stores.discard(engine)
            engine.close()

    def close(self) -> None:
        self._is_closed, self._presenter = True, None
        for engine in filter(None, (self._cpu, self._gpu)):
            engine.close()
