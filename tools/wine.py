"""Run a Windows Python under Wine, with the Windows wheel of dist/ installed.

    python tools/wine.py [--with REQUIREMENTS] [--emulator] -- PYTHON'S ARGUMENTS...

Wine's prefix, the Python and its packages are kept in build/wine.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cross import PLATFORMS, cmake_settings, conda_install

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / "build" / "wine"
PYTHON = HOME / "Python \N{LATIN SMALL LETTER E WITH ACUTE}"  # as awkward as a user's folder may be
PREFIX = HOME / "prefix"
VERSION = "3.11"  # later ones ask Windows questions that Wine 8 cannot answer


def wine(*command: str | Path, has_driver: bool = False) -> int:
    """Wine 8 lacks parts of the C runtime, so conda-forge's copy of Microsoft's comes first."""
    libraries = ["ucrtbase=n,b", "winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d"]
    environment = {k: v for k, v in os.environ.items() if k != "QUICKWOOD_LIBRARY"}
    environment = {k: v for k, v in environment.items() if not k.startswith("PYTHON")} | {
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join([*libraries, "nvcuda=n" if has_driver else "nvcuda=d"]),
        "LC_ALL": "C.UTF-8",
        "PYTHONUTF8": "1",  # the tests read and write their own files as UTF-8
        "QUICKWOOD_TEST_GPU": "emulator" if has_driver else "",
        "QUICKWOOD_GPU_CACHE_MB": "0",  # the tests count the emulator's allocations
    }
    # Python does not start unless its three streams are pipes.
    with subprocess.Popen(
        [shutil.which("wine64", path="/usr/lib/wine") or "wine", *command],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.close()
        for line in process.stdout:
            sys.stdout.buffer.write(line.replace(b"\r\n", b"\n"))
            sys.stdout.flush()
    return process.returncode


def must(status: int, what: str) -> None:
    if status:
        sys.exit(f"Could not {what} under Wine")


def is_stale(stamp: Path, *sources: Path) -> bool:
    return not stamp.exists() or any(s.stat().st_mtime > stamp.stat().st_mtime for s in sources)


def set_up_python() -> None:
    if is_stale(stamp := HOME / "python.installed"):
        conda_install(PYTHON, "win-64", f"python={VERSION}")
        must(wine("winecfg", "-v", "win10"), "set up Windows 10")
        stamp.touch()


def add_packages(requirements: Path) -> None:
    if is_stale(stamp := HOME / f"{requirements.stem}.installed", requirements):
        foreign = ["--platform", "win_amd64", "--python-version", VERSION, "--only-binary", ":all:"]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--upgrade"]
        target = PYTHON / "Lib" / "site-packages"
        subprocess.run([*pip, *foreign, "--target", target, "-r", requirements], check=True)
        stamp.touch()


def install_wheel() -> None:
    (wheel,) = ROOT.glob("dist/*-win_amd64.whl")
    if is_stale(stamp := HOME / "wheel.installed", wheel):
        pip: list[str | Path] = [PYTHON / "python.exe", "-m", "pip", "install", "--quiet"]
        options = ["--no-index", "--no-deps", "--force-reinstall", "--no-warn-script-location"]
        must(wine(*pip, *options, "--no-compile", f"Z:{wheel}"), "install the wheel")
        stamp.touch()


def install_emulator() -> None:
    """It goes where NVIDIA's driver does."""
    folder = HOME / "emulator"
    settings = cmake_settings(folder, PLATFORMS["windows-x86_64"]) | {
        "CMAKE_C_FLAGS_RELEASE": "-O1",
        "QUICKWOOD_TESTS": "ON",
        "QUICKWOOD_CUDA_ARCHS": "none",
        "QUICKWOOD_EMULATOR_FOLDER": PREFIX / "drive_c" / "windows" / "system32",
    }
    defines = [f"-D{key}={value}" for key, value in settings.items()]
    configure = ["cmake", f"-S{ROOT}", f"-B{folder}", "-GNinja", *defines]
    for command in configure, ["ninja", f"-C{folder}", "emulator"]:
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="more", type=Path, help="more packages to install")
    parser.add_argument("--emulator", action="store_true", help="have the emulator as nvcuda.dll")
    parser.add_argument("arguments", nargs="+")
    args = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    set_up_python()
    add_packages(ROOT / "tests" / "packaging" / "installed.txt")
    if args.more:
        add_packages(args.more)
    install_wheel()
    if args.emulator:
        install_emulator()
    sys.exit(wine(PYTHON / "python.exe", *args.arguments, has_driver=args.emulator))


if __name__ == "__main__":
    main()
