"""Running the `quickwood` program that belongs to the library under test."""

import os
import subprocess

from quickwood.dropin import engine_path

FOLDER = engine_path().parent
PLACES = ("bin/quickwood", "quickwood", "quickwood.exe")
PROGRAM = next(FOLDER / place for place in PLACES if (FOLDER / place).is_file())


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
