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

# What differs between systems is in these, which src/base presents to the rest in one form.
SYSTEM_FILES = tuple(
    f"src/base/{name}"
    for name in ("posix/", "windows/", "berkeley.h", "platform.h", "socket.c", "thread.h")
)
# Of the core, a client may include only these, which cmake/system.cmake links into it.
CLIENT_HEADERS = {f"base/{name}.h" for name in ("library", "path", "platform", "program", "thread")}
COMMON_HEADER = re.compile(
    r"(ctype|errno|float|inttypes|limits|math|setjmp|std(align|arg|atomic|bool|def|int|io|lib)"
    r"|string|arm_neon|cpuid|immintrin|quickwood|R|Rinternals|Rversion|R_ext/\w+)\.h"
)
# What those headers also declare on Linux, or what another system has in another form: its
# fopen() does not take UTF-8, and its long has 32 bits.
SYSTEM_NAME = re.compile(
    r"\b(pthread\w*|PTHREAD_\w+|sched_\w+|ssize_t|off_t|_WIN\d+|__(APPLE|linux|unix|MINGW\d+)__"
    r"|(?<!long )long(?! long)"
    r"|(?<![.>])(getpid|dl(open|sym|close|error|addr)|f(d|re|mem)?open|p(open|close)|fileno"
    r"|fseeko?|ftello?|remove|rename|tmpfile|tmpnam|mk[sd]temp|realpath|system|(un)?setenv"
    r"|aligned_alloc|posix_memalign|strerror_r|strn(dup|casecmp)|str(sep|casecmp|casestr|chrnul)"
    r"|memmem|memrchr|getline|qsort_r|v?asprintf|clock_gettime|nanosleep)(?=\())\b"
)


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


def check_system(root: Path) -> list[str]:
    found = []
    for path in sorted([*(root / "src").rglob("*"), *(root / "clients").rglob("*.[ch]")]):
        name = path.relative_to(root).as_posix()
        if path.suffix not in SUFFIXES or name.startswith(SYSTEM_FILES):
            continue
        text = path.read_text(encoding="utf-8")
        for header in INCLUDE.findall(text):
            is_of_core = (root / "src" / header).is_file()
            is_system = f"<{header}>" in text and not COMMON_HEADER.fullmatch(header)
            if is_system or header.startswith(("base/posix/", "base/windows/", "base/berkeley")):
                found.append(f"{name} includes {header}, which only some systems have")
            elif is_of_core and name.startswith("clients/") and header not in CLIENT_HEADERS:
                found.append(f"{name} includes {header}, which is not for clients")
        words = {m[0] for m in SYSTEM_NAME.finditer(COMMENT_OR_STRING.sub(" ", text))}
        if path.suffix in (".cu", ".cuh") or name == "src/math/portable.h":
            words.discard("long")  # kernels are compiled on Linux for every system
        found += [f"{name} names {word}, which differs between systems" for word in sorted(words)]
    return found


def check_headers(root: Path) -> list[str]:
    """The host's headers compile together only if no name means two things."""
    names = [name for name, _ in sources(root) if not name.startswith("base/windows/")]
    text = "".join(f'#include "{name}"\n' for name in names if name.endswith(".h"))
    compiler = shlex.split(os.environ.get("CC", "cc"))
    options = ["-std=c11", "-D_DEFAULT_SOURCE", "-Werror", "-fsyntax-only", "-Isrc", "-Iinclude"]
    command = [*compiler, *options, "-xc", "-"]
    done = subprocess.run(command, cwd=root, input=text, capture_output=True, text=True)
    if done.returncode == 0:
        return []
    return [*done.stderr.splitlines(), "the headers of src/ cannot be compiled in one file"]


def check(root: Path) -> list[str]:
    return check_order(root) + check_cuda(root) + check_system(root) + check_headers(root)
