"""Build the sdist and the wheels of every system into dist/, on one Linux machine."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cross import PLATFORMS, cmake_settings

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
IMAGES = ROOT / "build" / "wheel-kernels" / "images.c"


def run_python(*arguments: str | Path, **variables: str) -> None:
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **variables}
    subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, check=True)


def build_wheel(name: str) -> None:
    platform = PLATFORMS[name]
    folder = ROOT / "build" / f"wheel-{name}"
    untagged = folder / "untagged"
    shutil.rmtree(untagged, ignore_errors=True)
    settings = cmake_settings(folder, platform)
    if platform.system != "Darwin":
        settings["QUICKWOOD_IMAGES"] = IMAGES
    run_python(
        *("-m", "build", "--wheel", "--no-isolation"),
        *("--outdir", untagged if platform.system == "Linux" else DIST),
        f"-Cbuild-dir={folder}",
        "-Cinstall.strip=false",  # this machine's strip knows only its own processor
        *(f"-Ccmake.define.{key}={value}" for key, value in settings.items()),
        _PYTHON_HOST_PLATFORM=platform.tag,
    )
    # This gives the wheel its tag, and fails if it needs anything that the tag does not promise.
    if platform.system == "Linux":
        run_python("-m", "auditwheel", "repair", "--wheel-dir", DIST, *untagged.glob("*.whl"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = ["sdist", *PLATFORMS]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--archs", default="all", help="less GPU code than a release's, for trials")
    args = parser.parse_args()
    shutil.rmtree(DIST, ignore_errors=True)
    if "sdist" in args.only:
        run_python("-m", "build", "--sdist", "--no-isolation", "--outdir", DIST)
    wanted = [name for name in PLATFORMS if name in args.only]
    if any(PLATFORMS[name].system != "Darwin" for name in wanted):
        run_python("tools/build_kernels.py", "--archs", args.archs, "--output", IMAGES)
    for name in wanted:
        build_wheel(name)
    for wheel in DIST.glob("*.whl"):  # libdeflate packs the kernels 8% smaller than zlib does
        subprocess.run(["advzip", "--recompress", "--shrink-normal", "--quiet", wheel], check=True)
    for path in sorted(DIST.iterdir()):
        print(f"{path.stat().st_size / 1e6:6.2f} MB  {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
