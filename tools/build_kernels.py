"""Compile the CUDA kernels with NVRTC and write them out as one C file.

    python tools/build_kernels.py --archs 90,ptx --output images.c

NVRTC needs no toolkit, host compiler or driver. Images are cached by the content of
everything that goes into them, so only the families that changed are compiled again.
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import hashlib
import os
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from nvrtc import CompileError, compile_source, nvrtc_version

SOURCES = Path(__file__).resolve().parent.parent / "src"
KERNELS = SOURCES / "backend" / "cuda" / "kernels"
RELEASE_CARDS = (60, 70, 75, 80, 86, 90, 100, 120)
PTX_CARDS = (60, 80)
TEST_CARDS = (75, 86, 120)  # each is compiled in a way of its own
TESTING_CARD = 90  # the oldest that runs the PTX of them all
OLDEST_CARD_OF_CUDA_13 = 75
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
ARCHS_HELP = """a list of: a number (90) for that card's machine code; `native` for the cards of
this machine; `ptx`, which the driver compiles for any card; `all` for a release; `test` for
the PTX from which other families' machine code is made, to run on a newer card or an H100; or
`none`, which only the emulator runs"""


@dataclass(frozen=True)
class Target:
    kind: str  # a qw_image_kind
    architecture: int
    is_for_tests: bool = False

    @property
    def options(self) -> list[str]:
        """Fused multiply-adds are off because the CPU must round alike."""
        common = ["--fmad=false", "--std=c++17", f"-I{SOURCES}"]
        if self.is_for_tests:
            return [*common, f"-arch=compute_{self.architecture}"]
        if self.kind == "PTX":
            return [*common, f"-arch=compute_{self.architecture}", "-DQW_PORTABLE_PTX"]
        return [*common, f"-arch=sm_{self.architecture}"]


def native_cards() -> list[int]:
    """The architectures of this machine's GPUs that a release has machine code for."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    cards = []
    for device in range(count.value):
        driver.cuDeviceGetAttribute(ctypes.byref(major), 75, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), 76, device)
        oldest = 10 * major.value
        cards += [card for card in RELEASE_CARDS if oldest <= card <= oldest + minor.value][-1:]
    return cards


def parse_targets(archs: str) -> list[Target]:
    """The targets in the order that the loader tries them."""
    words = set(re.split(r"[,;\s]+", archs.strip()))
    if words == {"none"}:
        return [Target("EMULATED", min(PTX_CARDS))]
    if unknown := [w for w in words - {"all", "ptx", "native", "test"} if not w.isdigit()]:
        sys.exit(f"QUICKWOOD_CUDA_ARCHS has {unknown[0]!r}; it takes {ARCHS_HELP}")
    cards = {int(word) for word in words if word.isdigit()}
    cards.update(RELEASE_CARDS if "all" in words else ())
    cards.update(native_cards() if "native" in words else ())
    targets = [Target("MACHINE_CODE", card) for card in sorted(cards, reverse=True)]
    if words & {"all", "ptx"} or not targets:
        oldest = OLDEST_CARD_OF_CUDA_13 if nvrtc_version() >= (13, 0) else 0
        targets += [Target("PTX", max(card, oldest)) for card in reversed(PTX_CARDS)]
    if "test" in words:
        return [*(Target("PTX", card, is_for_tests=True) for card in TEST_CARDS), *targets]
    return targets


def family_of(source: Path) -> str:
    """The name that the host asks for: kernels/steps/loss.cu holds "steps_loss"."""
    return source.stem if source.parent.name == "kernels" else f"{source.parent.name}_{source.stem}"


@functools.cache
def files_read_by(source: Path) -> list[Path]:
    found = [source]
    for path in found:
        for name in INCLUDE.findall(path.read_text(encoding="utf-8")):
            near = [folder / name for folder in (path.parent, SOURCES) if (folder / name).is_file()]
            found += [header for header in near[:1] if header not in found]
    return found


def cache_path(source: Path, target: Target) -> Path:
    digest = hashlib.sha256(repr((target, nvrtc_version())).encode())
    for path in (Path(__file__), *files_read_by(source)):
        digest.update(path.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "quickwood", "kernels", f"{family_of(source)}-{digest.hexdigest()[:32]}")


def for_old_drivers(ptx: bytes) -> bytes:
    """Label PTX with CUDA 11.0's version; an assembler refuses what is newer than the label."""
    ptx = re.sub(rb"(?m)^\.version \S+", b".version 7.0", ptx.rstrip(b"\0"))
    # Only a hint, which old assemblers pass over but new ones refuse under that label.
    ptx = re.sub(rb'\.pragma "used_bytes_mask [^"]*";', b"", ptx)
    return re.sub(rb"(?m)^\s*(//.*\n)?", b"", ptx)


def image_of(source: Path, target: Target) -> bytes:
    if target.kind == "EMULATED":
        return f"emulated {family_of(source)}".encode()
    cached = cache_path(source, target)
    if cached.is_file():
        return cached.read_bytes()
    image = compile_source(source, target.options, "PTX" if target.kind == "PTX" else "CUBIN")
    if target.is_for_tests:
        label = b".target sm_%d" % min(target.architecture, TESTING_CARD)
        image = re.sub(rb"(?m)^\.target \S+", label, image.rstrip(b"\0"))
    elif target.kind == "PTX":
        image = for_old_drivers(image)
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as partial:
            partial.write(image)
        os.replace(partial.name, cached)
    except OSError:
        pass  # a home that cannot be written only costs time
    return image


def string_literal(image: bytes) -> str:
    """Compilers read strings many times faster than lists of numbers."""
    spelling = [chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in range(256)]
    pieces = (image[start : start + 1024] for start in range(0, len(image), 1024))
    return "\n".join('"' + "".join(spelling[byte] for byte in piece) + '"' for piece in pieces)


def c_source(jobs: list[tuple[Path, Target]], images: list[bytes]) -> str:
    lines = [
        "/* Made by tools/build_kernels.py from backend/cuda/kernels/. Do not edit. */",
        '#include "backend/cuda/images.h"',
        '#pragma GCC diagnostic ignored "-Woverlength-strings"',
    ]
    for number, image in enumerate(images):
        lines.append(f"static const _Alignas(16) char image_{number}[] = {string_literal(image)};")
    lines.append("const qw_image qw_images[] = {")
    for number, (source, target) in enumerate(jobs):
        what = f"QW_IMAGE_{target.kind}, {target.architecture}, {target.is_for_tests:d}"
        lines.append(f'{{"{family_of(source)}", {what}, image_{number}}},')
    return "\n".join([*lines, "{0}};", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--archs", default="ptx", help=ARCHS_HELP)
    parser.add_argument("--output", type=Path, required=True, help="the C file")
    parser.add_argument("--images", type=Path, help="a folder that also gets each image as a file")
    parser.add_argument("--extra", type=Path, nargs="*", default=[], help="families for tests")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()

    try:
        targets = parse_targets(args.archs)
        sources = [*sorted(KERNELS.rglob("*.cu")), *args.extra]
        jobs = [(source, target) for source in sources for target in targets]
        with ProcessPoolExecutor(max(1, min(args.jobs, len(jobs)))) as pool:
            images = list(pool.map(image_of, *zip(*jobs, strict=True))) if jobs else []
    except CompileError as error:
        sys.exit(str(error))

    text = c_source(jobs, images)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    if not args.output.exists() or args.output.read_text(encoding="ascii") != text:
        args.output.write_text(text, encoding="ascii")
    if args.images:
        args.images.mkdir(parents=True, exist_ok=True)
        for (source, target), image in zip(jobs, images, strict=True):
            suffix = "ptx" if target.kind == "PTX" else "cubin"
            (args.images / f"{family_of(source)}_{target.architecture}.{suffix}").write_bytes(image)


if __name__ == "__main__":
    main()
