"""Compile and link the R package's sources for Windows, with MinGW, and for macOS.

    python tools/link_r_package.py R_PREFIX

The package's own Makevars files drive it, as they do under R. The headers of the R in R_PREFIX
stand in for those systems', and the symbols that it exports for their R library.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from build_r_package import ROOT, add_core, write_makevars
from cross import MACOS_LIBRARIES, PLATFORMS, write_compiler, write_macos_stub

HOME = ROOT / "build" / "r-systems"
MINGW = "x86_64-w64-mingw32"

# What R's own makefiles do with a Makevars.
RULES = """
%.o: %.c
	$(LAUNCHER) $(CC) $(R_CPPFLAGS) $(PKG_CPPFLAGS) $(PKG_CFLAGS) \
	-Wall -Werror $(CFLAGS) -c $< -o $@
$(SHLIB): $(OBJECTS)
	$(CC) -shared -s -o $@ $(OBJECTS) $(PKG_LIBS) $(R_LIBS)
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def stage(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "clients" / "r" / "src", folder)
    add_core(folder / "core")
    write_makevars(folder)
    (folder / "rules.mk").write_text(RULES)


def copy_headers(include: Path) -> Path:
    """Rconfig.h says what R's own compiler can do, which an older one may not."""
    copy = shutil.copytree(include, HOME / "include", dirs_exist_ok=True)
    config = (include / "Rconfig.h").read_text()
    (copy / "Rconfig.h").write_text(config.replace("#define HAVE_ENUM_BASE_TYPE 1", ""))
    return copy


def link(folder: Path, makevars: str, jobs: int, **variables: str | Path) -> None:
    command = ["make", "--silent", f"-j{jobs}", "-f", makevars, "-f", "rules.mk"]
    command += [f"{name}={value}" for name, value in variables.items()]
    if subprocess.run(command, cwd=folder).returncode:
        sys.exit(f"{variables['SHLIB']} cannot be built")
    if b"R_init_quickwood" not in (folder / variables["SHLIB"]).read_bytes():
        sys.exit(f"{variables['SHLIB']} does not export R_init_quickwood")
    print(f"{variables['SHLIB']} links")


def link_for_windows(headers: str, symbols: dict[str, str], jobs: int) -> None:
    folder = HOME / "windows"
    stage(folder)
    lines = [name if kind == "T" else f"{name} DATA" for name, kind in symbols.items()]
    (folder / "R.def").write_text("\n".join(["LIBRARY R.dll", "EXPORTS", *lines, ""]))
    output_of(f"{MINGW}-dlltool", "-d", folder / "R.def", "-l", folder / "libR.a")
    link(
        folder,
        "Makevars.win",
        jobs,
        SHLIB="quickwood.dll",
        LAUNCHER=shutil.which("ccache") or "",
        CC=f"{MINGW}-gcc",
        CFLAGS="-O2",  # as R has it. Without optimising, MinGW's GCC 12 crashes on our AVX2
        R_CPPFLAGS=headers,
        R_LIBS="-L. -lR",
    )


def link_for_macos(headers: str, symbols: dict[str, str], jobs: int) -> None:
    folder = HOME / "macos"
    stage(folder)
    for name, library in (MACOS_LIBRARIES | {"R": ("libR.dylib", tuple(symbols))}).items():
        write_macos_stub(folder / f"lib{name}.tbd", *library)
    link(
        folder,
        "Makevars",
        jobs,
        SHLIB="quickwood.so",
        CC=write_compiler(folder, PLATFORMS["macos-arm64"]),
        CFLAGS="-O0 -g0 -fno-sanitize=undefined",  # which Zig adds unless it optimises
        R_CPPFLAGS=headers,
        R_LIBS="-L. -lR",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where R is installed")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    ask = "cat(R.home('include'), R.home('lib'), sep = '\\n')"
    include, lib = output_of(args.prefix / "bin" / "Rscript", "-e", ask).splitlines()
    exported = output_of("nm", "--dynamic", "--defined-only", Path(lib, "libR.so"))
    symbols = {name: kind for _, kind, name in map(str.split, exported.splitlines())}
    headers = copy_headers(Path(include))
    for link_for in link_for_windows, link_for_macos:
        link_for(f"-isystem {headers}", symbols, args.jobs)


if __name__ == "__main__":
    main()
