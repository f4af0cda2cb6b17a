"""The rules of the core's layout, which docs/architecture.md explains. lint.py runs them.

Each check takes the root of a checkout and returns its complaints, one on a line.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

# The folders of src/. Each may include only those before it.
LAYERS = (
    "math", "steps", "base", "params", "input", "backend", "cluster", "model", "predict",
    "binning", "dataset", "objective", "metric", "train", "reader",
)  # fmt: skip
CUDA_FOLDERS = ("backend/cuda/", "cluster/cuda/")
SUFFIXES = (".c", ".h", ".cu", ".cuh", ".def")

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)
COMMENT_OR_STRING = re.compile(r"""(?s)/\*.*?\*/|//[^\n]*|(["'])(\\.|(?!\1)[^\\\n])*\1""")
TOOLKIT_HEADER = re.compile(r"(cuda\w*|nccl|nvrtc)\.h")
SYSTEM_NAME = re.compile(r"\b(pthread\w*|PTHREAD_\w+|getpid|dl(open|sym|close|error|addr|fcn))\b")


def sources(root: Path) -> Iterator[tuple[str, str]]:
    """The path within src/ of each file, and its text."""
    for path in sorted((root / "src").rglob("*")):
        if path.suffix in SUFFIXES:
            yield path.relative_to(root / "src").as_posix(), path.read_text(encoding="utf-8")


def includes(root: Path) -> Iterator[tuple[str, str]]:
    """Each file with each header that it includes, by their paths within src/ if they have one."""
    for name, text in sources(root):
        for header in INCLUDE.findall(text):
            beside = os.path.normpath(os.path.join(os.path.dirname(name), header))
            yield name, beside if (root / "src" / beside).is_file() else header


def folder_of(name: str) -> str:
    return name.split("/")[0]


def check_order(root: Path) -> list[str]:
    folders = {folder_of(name) for name, _ in sources(root)}
    found = [f"src/{name} is no layer of tools/layers.py" for name in sorted(folders - {*LAYERS})]
    for name, header in includes(root):
        own = folder_of(name)
        if own in LAYERS and folder_of(header) in LAYERS[LAYERS.index(own) + 1 :]:
            found.append(f"src/{name} includes {header}, which is in a layer above it")
    return found


def check_cuda(root: Path) -> list[str]:
    return [
        f"src/{name} includes {header}, which is only for {' and '.join(CUDA_FOLDERS)}"
        for name, header in includes(root)
        if not name.startswith(CUDA_FOLDERS)
        and (header.startswith(CUDA_FOLDERS) or TOOLKIT_HEADER.fullmatch(header))
    ]


def check_system_calls(root: Path) -> list[str]:
    return [
        f"src/{name} names {word}; use base/thread.h or base/library.h"
        for name, text in sources(root)
        if folder_of(name) != "base"
        for word in sorted({m[0] for m in SYSTEM_NAME.finditer(COMMENT_OR_STRING.sub(" ", text))})
    ]


def check_headers(root: Path) -> list[str]:
    """The host's headers compile together only if no name means two things."""
    text = "".join(f'#include "{name}"\n' for name, _ in sources(root) if name.endswith(".h"))
    compiler = shlex.split(os.environ.get("CC", "cc"))
    options = ["-std=c11", "-D_DEFAULT_SOURCE", "-Werror", "-fsyntax-only", "-Isrc", "-Iinclude"]
    command = [*compiler, *options, "-xc", "-"]
    done = subprocess.run(command, cwd=root, input=text, capture_output=True, text=True)
    if done.returncode == 0:
        return []
    return [*done.stderr.splitlines(), "the headers of src/ cannot be compiled in one file"]


def check(root: Path) -> list[str]:
    return check_order(root) + check_cuda(root) + check_system_calls(root) + check_headers(root)
