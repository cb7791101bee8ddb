"""How this package's functions are compiled, and where the results are cached.

Numba's own cache notices only a change to the file of the function that it holds, and knows nothing of bounds
checks. Our stages are made of functions from several files, so they are cached under a digest of them all, in
splatview's cache folder. The package's own folder is never written to.
"""

import gc
import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
from numba import types
from numba.core import caching, ccallback, codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin

from ...common.cache_folder import cache_folder
from ..instance_table import ROW

Function = TypeVar("Function", bound=Callable[..., Any])

HAS_BOUNDS_CHECKS = (
    os.environ.get("SPLATVIEW_BOUNDS_CHECKS") == "1" or os.environ.get("NUMBA_BOUNDSCHECK") == "1"
)
# Compiled code allocates nothing, so it can do without Numba's runtime and its reference counts.
OPTIONS: Any = {"error_model": "numpy", "boundscheck": HAS_BOUNDS_CHECKS, "_nrt": False}
PACKAGE = Path(__file__).parents[2]
SOURCES = ("render/cpu/*.py", "render/kernels.py", "camera/lenses/*.py", "splats/color_spaces.py")


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function in LLVM's own instructions. This is Numba's decorator, typed to suit mypy."""
    return numba.extending.intrinsic(definition)


def inlined(function: Function) -> Function:
    """Let compiled code call a function, which becomes a part of its caller. Python can still call it."""
    return _register(function, is_inlined=True)


def helper(function: Function) -> Function:
    """Like `inlined`, for a function that is too large to repeat."""
    return _register(function, is_inlined=False)


class _UnoptimisedLibrary(codegen.JITCodeLibrary):
    """It only holds LLVM's code, which is optimised when it is linked into a stage."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _register(function: Function, is_inlined: bool) -> Function:
    """This does the job of `register_jitable`.

    That one optimises each function and makes machine code of it, again at every depth of calls. Leaving both
    to the stage shortens the wait for a user's first image.
    """
    flags: Any = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, {**OPTIONS, "nopython": True, "forceinline": is_inlined})
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True

    @cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _UnoptimisedLibrary(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    templates.infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    return function


def inline_all(module: ModuleType) -> None:
    """Apply `inlined` to every function of a module that itself knows nothing of Numba."""
    for function in vars(module).values():
        if inspect.isfunction(function) and function.__module__ == module.__name__:
            inlined(function)


def stage(function: Function) -> Function:
    """Compile a function at its first call from Python, or load it from the cache. It releases the GIL."""
    dispatcher = numba.njit(nogil=True, **OPTIONS | {"no_cfunc_wrapper": True})(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def first_call(stage: Callable[..., Any], *arguments: Any) -> None:
    """Call a stage that may have to be compiled, with Python set up to do that sooner."""
    was_collecting = gc.isenabled()
    gc.disable()  # Collecting Numba's many objects would take a tenth of its time.
    try:
        stage(*arguments)
    finally:
        if was_collecting:
            gc.enable()


# CPython keeps its frames in blocks of 16 KiB, and asks the system anew each time a call crosses into one.
# Numba's deep calls do so 100,000 times. One huge frame makes CPython take a block with room for them all.
first_call.__code__ = first_call.__code__.replace(co_stacksize=2**16)


def callback(function: Callable[..., Any], signature: Any) -> ccallback.CFunc:
    """Compile a function now, or load it, so that compiled code can call it by its address."""
    compiled: Any = ccallback.CFunc(function, (signature.args, signature.return_type), {}, dict(OPTIONS))
    compiled._cache = _Cache(function)
    compiled.compile()
    return compiled


@cache
def _digest() -> str:
    """Hash everything that the compiled code depends on."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(repr((numba.__version__, processor, HAS_BOUNDS_CHECKS, ROW)).encode())
    for pattern in SOURCES:
        for path in sorted(PACKAGE.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:24]


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._py_file = file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(cache_folder() / f"cpu-{_digest()}")

    def get_source_stamp(self) -> str:
        return _digest()

    def get_disambiguator(self) -> str:
        return "0"


class _Files(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes: Any = (_Locator,)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return str(signature)


class _Cache(caching.NullCache):
    """The cache of one function. If it cannot be read or written, the function is simply compiled."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The public method would first load all of Numba's library, which only compiling needs.
        with suppress(Exception):
            return _Files(self._function)._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError, RuntimeError):
            files = _Files(self._function)
            files._impl.locator.ensure_cache_path()
            files.flush()  # A function has one signature, and its old index may be damaged.
            files.save_overload(signature, result)
