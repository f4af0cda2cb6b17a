"""Count what the histogram kernel's machine code asks of each family of cards. Needs no GPU.

    python bench/machine_code.py

It compiles the kernel as a wheel has it, and reads it with `cuobjdump` and `nvdisasm` of CUDA 12,
which must be on the PATH. Nothing is timed. The table is for slabs of 32 columns of 255 bins:

- The block is the one that src/backend/cuda/strips.c chooses. An SM holds as many of them as its
  registers, shared memory and warps allow.
- A run is the instructions from a row's first shared atomic to the next branch. Four columns take
  8 atomics. All the kernel's runs are counted, whatever strip they serve.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

KERNEL = "qw_build_histograms"
SM_REGISTERS, SM_THREADS, STATIC_BYTES, CODES = 65536, 1024, 2048, 255
INSTRUCTION = re.compile(r"/\*[0-9a-f]{4,}\*/\s+\{?\s*(?:@!?U?P\w+\s+)?([A-Z][\w.]*)")
WIDE_ARITHMETIC = re.compile(r"IADD\.64|IMAD\.WIDE|LEA\.HI\.X")
ADDING_CARRY = re.compile(r"(IADD3?|IMAD)\.X")


@dataclass(frozen=True)
class Family:
    cards: str
    warps: int
    block_kb: int  # of shared memory
    sm_kb: int
    reserved_kb: int = 0  # by the driver, for each block


FAMILIES = {
    60: Family("P100", 64, 48, 64),
    70: Family("V100", 64, 96, 96),
    75: Family("T4, RTX 20", 32, 64, 64),
    80: Family("A100", 64, 163, 164, 1),
    86: Family("A10, L4, RTX 30 and 40", 48, 99, 100, 1),
    90: Family("H100", 64, 227, 228, 1),
    100: Family("B200", 64, 227, 228, 1),
    120: Family("RTX 50", 48, 99, 100, 1),
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def runs_of(listing: str) -> list[list[str]]:
    """The opcodes of each run."""
    runs: list[list[str]] = [[]]
    for line in listing.splitlines():
        if found := INSTRUCTION.search(line):
            runs[-1].append(found[1])
        if line.startswith(".L") or (found and found[1].startswith(("BRA", "SYNC"))):
            runs.append([])
    found = ((run, atomics_of(run)) for run in runs)
    return [run[places[0] :] for run, places in found if len(places) >= 8]


def atomics_of(run: list[str]) -> list[int]:
    return [i for i, opcode in enumerate(run) if opcode.startswith("ATOMS.ADD")]


def wide_instructions(run: list[str]) -> int:
    """Each atomic has one addition with carry of its own, which notes whether the cell wrapped."""
    n_carries = sum(bool(ADDING_CARRY.match(opcode)) for opcode in run)
    n_others = sum(bool(WIDE_ARITHMETIC.match(opcode)) for opcode in run)
    return n_others + max(n_carries - len(atomics_of(run)), 0)


def occupancy(family: Family, registers: int, static_bytes: int) -> tuple[int, int, int]:
    """The banks, the threads of a block, and the blocks on an SM."""
    room = family.block_kb * 1024
    banks = 32 if room >= CODES * 32 * 8 + STATIC_BYTES else 16
    cells = CODES * banks * 8
    threads = SM_THREADS // 2 if 2 * (cells + STATIC_BYTES) <= room else SM_THREADS
    by_memory = family.sm_kb * 1024 // (cells + static_bytes + family.reserved_kb * 1024)
    by_registers = SM_REGISTERS // (-(-registers // 8) * 8 * threads)
    return banks, threads, min(by_memory, by_registers, family.warps * 32 // threads)


def describe(family: Family, image: Path) -> list[object]:
    usage = output_of("cuobjdump", "-res-usage", image).split(f"Function {KERNEL}:")[1]
    registers, stack, static = map(int, re.findall(r"(?:REG|STACK|SHARED):(\d+)", usage)[:3])
    banks, threads, blocks = occupancy(family, registers, static)
    listing = output_of("nvdisasm", "-c", image).split(f"\n.text.{KERNEL}:")[1].split("\n.text.")[0]
    runs = runs_of(listing)
    lengths = sorted(round(8 * len(run) / len(atomics_of(run))) for run in runs)
    return [
        family.cards,
        banks,
        f"{blocks} x {threads}",
        f"{blocks * threads // 32} of {family.warps}",
        f"{blocks * threads * registers / SM_REGISTERS:.0%}",
        stack,
        lengths[len(lengths) // 2],
        sum(map(wide_instructions, runs)),
    ]


def main() -> None:
    argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    ).parse_args()
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
    from build_kernels import KERNELS, Target, image_of

    print(
        "| Code | Cards | Banks | Blocks on an SM | Warps | Registers in use | Stack bytes "
        "| Instructions for four columns | 64-bit ones in all runs |\n|---|---|" + "--:|" * 7
    )
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "histogram.cubin")
        for architecture, family in FAMILIES.items():
            target = Target("MACHINE_CODE", architecture)
            image.write_bytes(image_of(KERNELS / "histogram.cu", target))
            cells = [f"`sm_{architecture}`", *describe(family, image)]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
