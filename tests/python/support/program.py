"""Running the `quickwood` program that belongs to the library under test."""

import csv
import io
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ranks import free_ports

from quickwood.dropin import engine_path

FOLDER = engine_path().parent
PLACES = ("bin/quickwood", "quickwood", "quickwood.exe")
PROGRAM = next(FOLDER / place for place in PLACES if (FOLDER / place).is_file())
QUICK = ["--num-iterations", 4, "--min-data", 2, "--num-threads", 1, "--learning-rate", 0.5]


def run(*arguments, status=0, stdin=None, **variables):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        timeout=120,
    )
    assert done.returncode == status, done.stderr
    return done


def trees_in(text):
    """The columns' names and the trees of a model, which must have a split."""
    assert "split_feature=\n" not in text.split("Tree=1")[0]
    return text[text.index("feature_names=") :].split("\n")[0], text[
        text.index("Tree=0") : text.index("end of trees")
    ]


def write_table(name, columns, **dialect):
    with Path(name).open("w", encoding="utf-8", newline="") as out:
        rows = zip(*columns.values(), strict=True)
        csv.writer(out, lineterminator="\n", **dialect).writerows([list(columns), *rows])
    return name


def table_of(done):
    """The columns of CSV on standard output."""
    header, *rows = csv.reader(io.StringIO(done.stdout))
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def metrics_of(done):
    """Each line's last field, under the others."""
    lines = [line.split("\t") for line in done.stdout.splitlines()]
    return {tuple(fields[:-1]): float(fields[-1]) for fields in lines}


def on_machines(files, *options, status=0):
    def one(rank):
        return run(
            *(f"data={files[rank]}", f"output_model=rank{rank}.txt", f"port={ports[rank]}"),
            *(f"num_machines={len(files)}", "machine_list_file=machines", "time_out=1", *options),
            status=status,
        )

    with free_ports(len(files)) as ports, ThreadPoolExecutor(len(files)) as pool:
        Path("machines").write_text("".join(f"127.0.0.1 {port}\n" for port in ports))
        return list(pool.map(one, range(len(files))))
