"""Loops that numba compiles once, and that later runs load with llvmlite alone, in a fraction of the time.

A decoder runs in every command, and loading numba would take longer than reading most files.
"""

import ctypes
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from evsr.runtime.jit import Loop, numba_module
from evsr.version import __version__

INDEX = (1 << 32) - 1
"""`array[at & INDEX]` spares a tight loop the arithmetic for negative indices, which can double its time.

In a loop meant for SIMD, take a slice and index it from 0 instead.
"""

_ENTRY = "entry"
_DIGEST_BYTES = 16
_LOADING = Lock()

_Kinds = tuple[np.dtype | None, ...]


class Native(Loop):
    """What `native` makes of a function."""

    def __init__(self, function: Callable[..., int], items: int) -> None:
        super().__init__(function, items)
        self._entries: dict[_Kinds, Any] = {}

    def _run_compiled(self, *arguments: Any) -> Any:
        if os.environ.get("NUMBA_BOUNDSCHECK") == "1":  # Only numba can raise the IndexError.
            return self.compiled(*arguments)
        kinds = tuple([a.dtype if isinstance(a, np.ndarray) else None for a in arguments])
        if kinds not in self._entries:
            with _LOADING:
                self._entries[kinds] = self._entries.get(kinds) or _load(self._function, kinds)
        numbers: list[int] = []
        for argument, kind in zip(arguments, kinds, strict=True):
            if kind is None:
                numbers.append(argument)
            elif argument.strides == (kind.itemsize,) or len(argument) < 2:
                numbers += argument.ctypes.data, len(argument)
            else:
                raise TypeError("a native loop takes only contiguous arrays of one dimension")
        return self._entries[kinds](*numbers)


def native(items: int) -> Callable[[Callable[..., int]], Native]:
    """Like `jit.loop`, for a function of integers and contiguous arrays that returns an integer.

    It can neither allocate nor raise. Choose `items` as what the interpreter does in about 10 ms.
    """
    return partial(Native, items=items)


def _load(function: Callable[..., int], kinds: _Kinds) -> Any:
    import llvmlite
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu, features, opt=3, codemodel="jitdefault", jit=True)
    source = Path(inspect.getfile(function))
    names = function.__code__.co_names  # Constants are compiled in, and may come from other modules.
    constants = [np.asarray(function.__globals__.get(name)).tolist() for name in names]
    platform = __version__, llvmlite.__version__, target.triple, cpu, features
    key = platform, kinds, source.read_bytes(), constants
    name = f"{source.stem}.{function.__name__}-{_digest(repr(key).encode()).hex()}.o"
    places = [folder / name for folder in _cache_folders(source)]
    code = next(_cached(places), None)
    if code is None:
        code = machine.emit_object(_compile(function, kinds, machine))
        _store(places, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address(_ENTRY)
    engine.detach()  # The code must outlive every thread that may be running it.
    parameters = [
        each
        for kind in kinds
        for each in ([ctypes.c_int64] if kind is None else [ctypes.c_void_p, ctypes.c_int64])
    ]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(address)


def _compile(function: Callable[..., int], kinds: _Kinds, machine: Any) -> Any:
    """An LLVM module whose `_ENTRY` takes each array as a pointer and a length."""
    from llvmlite import binding as llvm

    numba = numba_module()
    parameters, arguments = {}, []
    for number, kind in enumerate(kinds):
        if kind is not None:
            parameters[f"data{number}"] = numba.types.CPointer(numba.from_dtype(kind))
        parameters[f"n{number}"] = numba.int64
        arguments.append(f"n{number}" if kind is None else f"carray(data{number}, n{number})")
    # numba needs a function with exactly these parameters.
    scope = {
        "carray": numba.carray,
        "body": numba.njit(error_model="numpy", forceinline=True)(function),
        "__name__": __name__,
    }
    entry = eval(f"lambda {', '.join(parameters)}: body({', '.join(arguments)})", scope)
    compiled = numba.cfunc(numba.int64(*parameters.values()), error_model="numpy")(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = _ENTRY
    for other in module.functions:
        if other.name != _ENTRY and not other.is_declaration:
            other.linkage = "internal"  # So that what numba added for errors and reference counts is dropped.
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    needed = [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if needed:
        raise TypeError(f"{function.__name__} cannot run without numba: it calls {', '.join(needed)}")
    return module


def _cache_folders(source: Path) -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "evsr")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [source.parent / "__pycache__", Path(home, "evsr")]


def _cached(places: list[Path]) -> Iterator[bytes]:
    for place in places:
        with suppress(OSError):
            stored = place.read_bytes()
            if stored[-_DIGEST_BYTES:] == _digest(code := stored[:-_DIGEST_BYTES]):
                yield code


def _store(places: list[Path], code: bytes) -> None:
    """In the first place that is writable. The digest exposes a file that is cut short or half written."""
    for place in places:
        with suppress(OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(code + _digest(code))
            return


def _digest(data: bytes) -> bytes:
    from xxhash import xxh3_128_digest

    return xxh3_128_digest(data)
