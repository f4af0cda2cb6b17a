"""Assemble the R package from clients/r, the core and the kernels, and write its tarball to dist/.

    python tools/build_r_package.py [--only-stage]

Needs R with roxygen2, knitr and the package's imports. The help pages and NAMESPACE are made here.
"""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from package_metadata import manual, repository, version

ROOT = Path(__file__).resolve().parent.parent
STAGE = ROOT / "build" / "r" / "quickwood"
LIMIT_BYTES = 5_000_000


def add_core(core: Path) -> None:
    """The PTX goes beside the kernels' sources, as strings in a C file."""
    shutil.copytree(ROOT / "src", core, ignore=shutil.ignore_patterns("program.[ch]"))
    shutil.copy(ROOT / "include" / "quickwood.h", core)
    images = core / "backend" / "cuda" / "kernels" / "ptx.c"
    builder = ROOT / "tools" / "build_kernels.py"
    subprocess.run([sys.executable, builder, "--archs", "ptx", "--output", images], check=True)
    # CRAN does not allow a package to silence the compiler.
    images.write_text(re.sub(r"#pragma GCC diagnostic .*\n", "", images.read_text()))


def write_makevars(sources: Path) -> None:
    """Each lists the objects of its own system."""
    for name, foreign in ("Makevars", "windows"), ("Makevars.win", "posix"):
        files = [c for c in sources.rglob("*.c") if c.parent != sources / "core/base" / foreign]
        objects = sorted(str(c.relative_to(sources).with_suffix(".o")) for c in files)
        template = sources / f"{name}.in"
        makevars = template.read_text().replace("@OBJECTS@", " \\\n    ".join(objects))
        (sources / name).write_text(makevars)
        template.unlink()


def describe(description: Path) -> None:
    text = description.read_text().replace("@VERSION@", version())
    if home := repository():
        text += f"URL: {home}, {manual(home)}\nBugReports: {home}/issues\n"
    description.write_text(text)


def stage() -> None:
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(ROOT / "clients" / "r", STAGE, ignore=shutil.ignore_patterns("*.mk"))
    describe(STAGE / "DESCRIPTION")
    sources = STAGE / "src"
    add_core(sources / "core")
    write_makevars(sources)
    document = "roxygen2::roxygenise(load_code = 'source')"
    subprocess.run(["Rscript", "-e", f"suppressMessages({document})"], cwd=STAGE, check=True)


def pack() -> Path:
    """R installs the package once on the way, to run the vignette."""
    dist = ROOT / "dist"
    dist.mkdir(exist_ok=True)
    subprocess.run(["R", "CMD", "build", STAGE], cwd=dist, check=True)
    return dist / f"quickwood_{version()}.tar.gz"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-stage", action="store_true", help=f"stop once {STAGE} is made")
    args = parser.parse_args()
    stage()
    if args.only_stage:
        return
    tarball = pack()
    size_bytes = tarball.stat().st_size
    print(f"{tarball.relative_to(ROOT)}: {size_bytes:,} bytes")
    with tarfile.open(tarball) as packed:
        if compiled := [name for name in packed.getnames() if name.endswith((".o", ".so"))]:
            sys.exit(f"The tarball holds compiled code, such as {compiled[0]}")
    if size_bytes >= LIMIT_BYTES:
        sys.exit(f"The tarball must stay under {LIMIT_BYTES:,} bytes")


if __name__ == "__main__":
    main()
