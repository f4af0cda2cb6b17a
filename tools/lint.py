"""Run every static check, and fail if any has a complaint.

python tools/lint.py BUILD_FOLDER [--only NAME...] [--files PREFIX...] [--fix]
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import layers

ROOT = Path(__file__).resolve().parent.parent
C_SUFFIXES = (".c", ".h", ".cu", ".cuh")


@dataclass(frozen=True)
class Scope:
    build: Path
    files: list[str]  # relative to the root

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.files if name.endswith(suffixes)]


def run(program: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Programs installed beside the interpreter come first, since their versions are pinned."""
    found = shutil.which(program, path=os.path.dirname(sys.executable)) or program
    return subprocess.run([found, *arguments], cwd=ROOT, capture_output=True, text=True)


def complaints(program: str, *arguments: str | Path) -> str:
    done = run(program, *arguments)
    return f"{done.stdout}{done.stderr}{program} failed\n" if done.returncode else ""


def on_files(files: list[str], *command: str) -> str:
    return complaints(*command, *files) if files else ""


def check_format(scope: Scope) -> str:
    return on_files(scope.ending(*C_SUFFIXES), "clang-format", "--dry-run", "--Werror")


def check_ruff(scope: Scope) -> str:
    files = scope.ending(".py")
    return on_files(files, "ruff", "check") + on_files(files, "ruff", "format", "--check")


def check_mypy(scope: Scope) -> str:
    return complaints("mypy") if scope.ending(".py") else ""


def check_tidy(scope: Scope) -> str:
    commands = json.loads((scope.build / "compile_commands.json").read_text())
    compiled = {os.path.relpath(command["file"], ROOT) for command in commands}
    sources = sorted(compiled & set(scope.files), key=lambda name: -(ROOT / name).stat().st_size)

    def tidy(source: str) -> str:
        return complaints("clang-tidy", "--quiet", "-p", scope.build, source)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return "".join(pool.map(tidy, sources))


def symbols(library: Path, *options: str) -> set[str]:
    done = run("nm", "--format=just-symbols", *options, library)
    done.check_returncode()
    return {line.split("@")[0] for line in done.stdout.splitlines() if line}


def check_symbols(scope: Scope) -> str:
    """Any global name can collide in a static link. The library may not print or end its host."""
    internals = scope.build / "tests" / "c" / "libquickwood_internals.a"
    shared = scope.build / "libquickwood.so"
    header = (ROOT / "include" / "quickwood.h").read_text()
    forbidden = {"abort", "exit", "_exit", "__assert_fail", "printf", "puts", "putchar", "perror"}
    forbidden |= {"stdout", "stderr", "sprintf", "rand", "srand"}
    defined = symbols(internals, "--extern-only", "--defined-only")
    exported = symbols(shared, "--dynamic", "--defined-only")
    imported = symbols(shared, "--dynamic", "--undefined-only")
    lines = [f"{name} lacks the prefix qw_" for name in defined if not name.startswith("qw_")]
    lines += [f"{name} is not in quickwood.h" for name in exported if f"{name}(" not in header]
    lines += [f"the library uses {name}" for name in imported & forbidden]
    return "".join(f"{line}\n" for line in sorted(lines))


def check_layers(scope: Scope) -> str:
    return "".join(f"{line}\n" for line in layers.check(ROOT))


def check_parameter_docs(scope: Scope) -> str:
    library = scope.build / "libquickwood.so"
    return complaints(sys.executable, "tools/parameter_docs.py", library, "--check")


CHECKS: dict[str, Callable[[Scope], str]] = {
    "clang-format": check_format,
    "ruff": check_ruff,
    "mypy": check_mypy,
    "layers": check_layers,
    "symbols": check_symbols,
    "parameter-docs": check_parameter_docs,
    "clang-tidy": check_tidy,
}


def fix(scope: Scope) -> str:
    python = scope.ending(".py")
    return (
        on_files(scope.ending(*C_SUFFIXES), "clang-format", "-i")
        + on_files(python, "ruff", "check", "--fix-only")
        + on_files(python, "ruff", "format")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that `make everything` has built")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--files", nargs="+", default=[""], help="only paths that start so")
    parser.add_argument("--fix", action="store_true", help="format the files instead")
    args = parser.parse_args()

    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard")
    listed.check_returncode()
    files = [
        name
        for name in listed.stdout.splitlines()
        if name.startswith(tuple(args.files)) and (ROOT / name).is_file()
    ]
    scope = Scope(args.build.resolve(), files)
    has_failed = False
    for name, check in [("fix", fix)] if args.fix else [(n, CHECKS[n]) for n in args.only]:
        found = check(scope)
        print(f"{found}{name}: {'FAILED' if found else 'ok'}", flush=True)
        has_failed |= bool(found)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
