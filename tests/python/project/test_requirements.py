"""The least versions that the package states are the ones that are tested, and conda's too."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def bounds(text, sign):
    return dict(re.findall(rf"([a-z][\w-]+)(?:\[.*?\])? ?{sign}([\d.]*[1-9])", text))


def test_every_dependency_has_a_least_version_that_is_tested():
    text = (ROOT / "pyproject.toml").read_text()
    extras = text.split("[project.optional-dependencies]")[1].split("\n[")[0]
    required = re.search(r"(?m)^dependencies = .*", text)[0]
    listed = [r for r in re.findall(r'"(.+?)"', required + extras) if "nccl" not in r]
    assert len(listed) > 5 and all(">=" in requirement for requirement in listed)
    pinned = bounds((ROOT / "tests/least.txt").read_text(), "==")
    assert bounds(" ".join(listed), ">=").items() <= pinned.items()
    recipe = (ROOT / "tools/conda/recipe.yaml").read_text()
    assert bounds(required, ">=").items() <= bounds(recipe, ">=").items()
