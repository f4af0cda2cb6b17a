"""Compiling for every system on one Linux machine, with Zig's C compiler.

Zig carries the headers and symbol lists of glibc, MinGW-w64 and macOS's libSystem, so it needs no
container and no SDK.
"""

from __future__ import annotations

import hashlib
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Platform:
    system: str  # as CMake names it
    processor: str
    triple: str  # as Zig names it, with the oldest system that is to run the result
    tag: str  # of its wheel. auditwheel turns Linux's into manylinux


PLATFORMS = {
    "linux-x86_64": Platform("Linux", "x86_64", "x86_64-linux-gnu.2.17", "linux_x86_64"),
    "linux-aarch64": Platform("Linux", "aarch64", "aarch64-linux-gnu.2.17", "linux_aarch64"),
    "windows-x86_64": Platform("Windows", "x86_64", "x86_64-windows-gnu", "win_amd64"),
    "macos-arm64": Platform("Darwin", "arm64", "aarch64-macos.11.0", "macosx_11_0_arm64"),
    "macos-x86_64": Platform("Darwin", "x86_64", "x86_64-macos.11.0", "macosx_11_0_x86_64"),
}

# For each processor: conda-forge's platform, its build of zlib, and the SHA-256 of that libz.a.
LINUX_ZLIB = {
    "x86_64": (
        "linux-64",
        "zlib=1.3.1=hb9d3cd8_2",
        "7f6bc5e33c84b32e5b300bf307b25b4c0e0f61f2285e7c20aa7b698458d3aba1",
    ),
    "aarch64": (
        "linux-aarch64",
        "zlib=1.3.1=h86ecc28_2",
        "e2fe1076333a2bfbe67bbb7556ae07740b8da40b9831be580ec451fbd73b519d",
    ),
}
# Debian's libz-mingw-w64-dev. conda-forge's needs parts of Microsoft's compiler.
WINDOWS_ZLIB = Path("/usr/x86_64-w64-mingw32/lib/libz.a")

# What the core calls in two libraries that every macOS has, and Zig has no list of.
MACOS_LIBRARIES: dict[str, tuple[str, tuple[str, ...]]] = {
    "z": ("/usr/lib/libz.1.dylib", ("inflate", "inflateEnd", "inflateInit2_", "inflateReset")),
    "iconv": ("/usr/lib/libiconv.2.dylib", ("iconv", "iconv_close", "iconv_open")),
}


def write_compiler(folder: Path, platform: Platform) -> Path:
    import ziglang

    zig = Path(ziglang.__file__).with_name("zig")
    compiler = folder / "cc"
    # Zig compiles its C runtime anew for each kind of build, so even CMake's probes are releases.
    command = f'{shlex.quote(str(zig))} cc -target {platform.triple} -O2 -s "$@"'
    compiler.write_text(f"#!/bin/sh\nexec {command}\n")
    compiler.chmod(0o755)
    return compiler


def conda_install(prefix: Path, platform: str, *what: str) -> None:
    if not shutil.which("micromamba"):
        sys.exit(f"{what[-1]} comes from conda-forge: install micromamba, then try again")
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
    subprocess.run([*create, "--platform", platform, "--channel", "conda-forge", *what], check=True)


def fetch_zlib(folder: Path, processor: str) -> Path:
    platform, package, expected = LINUX_ZLIB[processor]
    prefix = folder / "zlib"
    library = prefix / "lib/libz.a"
    if not library.exists():
        conda_install(prefix, platform, "--no-deps", package)
    if hashlib.sha256(library.read_bytes()).hexdigest() != expected:
        sys.exit(f"{library} is not that of {package}: remove {prefix}, then try again")
    return library


def write_macos_stub(stub: Path, place: str, functions: tuple[str, ...]) -> Path:
    """A linker needs only a library's place and symbols, which a .tbd file lists."""
    targets = "targets: [ x86_64-macos, arm64-macos ]"
    symbols = ", ".join(f"_{function}" for function in functions)
    text = f"""--- !tapi-tbd
tbd-version: 4
{targets}
install-name: '{place}'
exports:
  - {targets}
    symbols: [ {symbols} ]
...
"""
    if not stub.exists() or stub.read_text() != text:
        stub.write_text(text)
    return stub


def cmake_settings(folder: Path, platform: Platform) -> dict[str, str | Path]:
    """What CMake needs to build for the platform. The files that they name go into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    settings: dict[str, str | Path] = {
        "CMAKE_C_COMPILER": write_compiler(folder, platform),
        "CMAKE_SYSTEM_NAME": platform.system,
        "CMAKE_SYSTEM_PROCESSOR": platform.processor,
        "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",  # which Zig's linker cannot do
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",  # a later change would break a Mac's signature
        "CCACHE": "OFF",  # Zig has its own cache
    }
    if platform.system == "Linux":
        return settings | {"QUICKWOOD_ZLIB": fetch_zlib(folder, platform.processor)}
    if platform.system == "Windows":
        if not WINDOWS_ZLIB.exists():
            sys.exit(f"{WINDOWS_ZLIB} is missing: install libz-mingw-w64-dev, then try again")
        return settings | {"QUICKWOOD_ZLIB": WINDOWS_ZLIB}
    return settings | {
        "QUICKWOOD_ZLIB": write_macos_stub(folder / "libz.tbd", *MACOS_LIBRARIES["z"]),
        "QUICKWOOD_ICONV": write_macos_stub(folder / "libiconv.tbd", *MACOS_LIBRARIES["iconv"]),
        "CMAKE_INSTALL_NAME_TOOL": "false",  # CMake wants one named, and has no use for it
    }
