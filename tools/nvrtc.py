"""NVIDIA's run-time compiler, through ctypes."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import sys
from pathlib import Path
from typing import Literal


class CompileError(Exception):
    """The compiler is missing, or refused the source."""


def folders_to_search() -> list[Path]:
    """CUDA 12's comes first: 13 has dropped Pascal and Volta, and needs a newer driver."""
    if chosen := os.environ.get("QUICKWOOD_NVRTC"):
        return [Path(chosen)]
    packages = ("nvidia/cuda_nvrtc/lib", "nvidia/cu13/lib")
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    from_pip = [Path(entry, package) for package in packages for entry in sys.path]
    return [*from_pip, Path(sys.prefix, "lib"), toolkit / "lib64"]


@functools.cache
def library() -> ctypes.CDLL:
    for folder in folders_to_search():
        for path in sorted(folder.glob("libnvrtc.so.1[23]")):
            # NVRTC opens its built-ins by name, which finds them only if they are loaded.
            for builtins in folder.glob(f"libnvrtc-builtins.so{path.suffix}.*"):
                ctypes.CDLL(str(builtins))
            return ctypes.CDLL(str(path))
    raise CompileError(
        "The GPU kernels need NVRTC to compile. Run `pip install nvidia-cuda-nvrtc-cu12`, set "
        "QUICKWOOD_NVRTC to the folder of libnvrtc.so.12, or set QUICKWOOD_CUDA_ARCHS=none to "
        "build without GPU support."
    )


def nvrtc_version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    library().nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def result_of(program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(library(), f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    result = ctypes.create_string_buffer(size.value)
    if getattr(library(), f"nvrtcGet{what}")(program, result):
        raise CompileError(f"NVRTC gave no {what}")
    return result.raw


def compile_source(source: Path, options: list[str], what: Literal["PTX", "CUBIN"]) -> bytes:
    """Warnings go to the standard error."""
    program = ctypes.c_void_p()
    text, name = source.read_bytes(), os.fsencode(source)
    if library().nvrtcCreateProgram(ctypes.byref(program), text, name, 0, None, None):
        raise CompileError(f"NVRTC cannot start on {source}")
    try:
        # Its own cache would start whatever driver it finds, the emulator included.
        options = [*options, *(["--no-cache"] if nvrtc_version() >= (12, 9) else [])]
        words = [os.fsencode(word) for word in options]
        failed = library().nvrtcCompileProgram(
            program, len(words), (ctypes.c_char_p * len(words))(*words)
        )
        log = result_of(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        if failed:
            raise CompileError(f"{source.name} does not compile with {' '.join(options)}:\n{log}")
        sys.stderr.write(re.sub(r"nvrtc: warning: Architectures prior to .*\n", "", log))
        return result_of(program, what)
    finally:
        library().nvrtcDestroyProgram(ctypes.byref(program))
