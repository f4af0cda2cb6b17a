"""Build the sdist and the manylinux wheels into dist/, on any Linux and without containers.

Zig's C compiler carries the symbol versions of every glibc for every processor, so one
machine builds both wheels against a glibc far older than its own.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
PROCESSORS = ("x86_64", "aarch64")
GLIBC = "2.17"

# For each processor: conda-forge's platform, its build of zlib, and the SHA-256 of that libz.a.
ZLIB = {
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


def run_module(*arguments: str | Path, **variables: str) -> None:
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **variables}
    subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, env=environment, check=True)


def write_compiler(folder: Path, processor: str) -> Path:
    import ziglang

    zig = Path(ziglang.__file__).with_name("zig")
    compiler = folder / "cc"
    command = f'{shlex.quote(str(zig))} cc -target {processor}-linux-gnu.{GLIBC} "$@"'
    compiler.write_text(f"#!/bin/sh\nexec {command}\n")
    compiler.chmod(0o755)
    return compiler


def fetch_zlib(folder: Path, processor: str) -> Path:
    platform, package, expected = ZLIB[processor]
    prefix = folder / "zlib"
    library = prefix / "lib/libz.a"
    if not library.exists():
        if not shutil.which("micromamba"):
            sys.exit("The wheels take zlib from conda-forge: install micromamba, then try again")
        create = ["micromamba", "create", "--quiet", "--yes", "--no-deps", "--prefix", str(prefix)]
        where = ["--platform", platform, "--channel", "conda-forge"]
        subprocess.run([*create, *where, package], check=True)
    if hashlib.sha256(library.read_bytes()).hexdigest() != expected:
        sys.exit(f"{library} is not that of {package}: remove {prefix}, then try again")
    return library


def build_wheel(processor: str) -> None:
    folder = ROOT / "build" / f"wheel-{processor}"
    untagged = folder / "untagged"
    shutil.rmtree(untagged, ignore_errors=True)
    untagged.mkdir(parents=True)
    run_module(
        *("build", "--wheel", "--no-isolation", "--outdir", untagged),
        f"-Cbuild-dir={folder}",
        "-Ccmake.define.CMAKE_LINK_DEPENDS_USE_LINKER=OFF",  # which Zig's linker cannot do
        f"-Ccmake.define.QUICKWOOD_ZLIB={fetch_zlib(folder, processor)}",
        "-Cinstall.strip=false",  # this machine's strip knows only its own processor
        "-Ccmake.define.CCACHE=OFF",  # Zig has its own cache
        CC=str(write_compiler(folder, processor)),
        CFLAGS="-g0",
        LDFLAGS="-s",
        QUICKWOOD_CUDA_ARCHS="all",
        _PYTHON_HOST_PLATFORM=f"linux_{processor}",
    )
    # This gives the wheel its tag, and fails if it needs anything that the tag does not promise.
    run_module("auditwheel", "repair", "--wheel-dir", DIST, *untagged.glob("*.whl"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = ["sdist", *PROCESSORS]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    wanted = parser.parse_args().only
    shutil.rmtree(DIST, ignore_errors=True)
    if "sdist" in wanted:
        run_module("build", "--sdist", "--no-isolation", "--outdir", DIST)
    for processor in PROCESSORS:
        if processor in wanted:
            build_wheel(processor)
    for path in sorted(DIST.iterdir()):
        print(f"{path.stat().st_size / 1e6:6.2f} MB  {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
