"""The Python of the README and of every page runs, and the built site is whole.

A page's blocks run in order in one fresh interpreter. A comment before a block can give it its
data, ``<!-- setup CODE -->``, or say why it cannot run, ``<!-- fragment: WHY -->``.
"""

import json
import re
import textwrap
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
SITE = ROOT / "build" / "site"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(
    r"<!-- setup\s(?P<setup>.*?)-->"
    r"|(?P<fragment><!-- fragment: \w[^\n]*-->\s*)?^ *```py\w*\n(?P<block>.*?)^ *```",
    re.DOTALL | re.MULTILINE,
)

# What the guides take for granted. The pages that a newcomer starts from get nothing.
SELF_CONTAINED = {"README.md", "index.md", "quickstart.md", "python.md", "c-api.md", "migrating.md"}
GIVEN = """
import numpy as np
import quickwood as lgb

X = np.random.default_rng(0).normal(size=(1000, 4))
y = (X[:, 0] > X[:, 1]) * 1.0
"""


def pieces(text):
    """Each piece of code that runs, moved down so that an error gives its line of the page."""
    for found in CODE.finditer(text):
        if not found["fragment"]:
            kind = "block" if found["setup"] is None else "setup"
            yield "\n" * text.count("\n", 0, found.start(kind)) + textwrap.dedent(found[kind])


def program(page):
    steps = [] if page.name in SELF_CONTAINED else [GIVEN]
    steps += pieces(page.read_text(encoding="utf-8"))
    return "\n".join(f"exec(compile({step!r}, {str(page)!r}, 'exec'))" for step in steps)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(pieces(page.read_text(encoding="utf-8")))],
    ids=lambda page: page.name,
)
def test_examples_run(page, run_python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(program(page), MPLBACKEND="Agg")


def test_only_fragments_are_left_out():
    text = "<!-- setup a = 1 -->\n```python\nb\n```\n<!-- fragment: why -->\n```python\nc\n```\n"
    text += "```sh\nd\n```\n- item\n\n    ```python\n    e\n    ```\n"
    assert [piece.strip() for piece in pieces(text)] == ["a = 1", "b", "e"]


def test_site_loads_only_its_own_files():
    pages = [page for page in SITE.rglob("*.html") if page.name != "404.html"]
    assert len(pages) > len(PAGES)
    loads = r'<(?:script|img|link(?! rel="canonical"))\b[^>]*?(?:src|href)="([^"]+)"'
    for page in pages:
        for address in map(urlsplit, re.findall(loads, page.read_text(encoding="utf-8"))):
            assert not address.netloc and (page.parent / unquote(address.path)).exists(), page


def test_lists_and_tables_are_laid_out():
    """GitHub takes one that follows text with no blank line, but the site runs it into the text."""
    for page in SITE.rglob("*.html"):
        text = re.sub(r"<code>.*?</code>", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        assert not re.findall(r"^ *(?:- \S|1\. \S|\|-).*", text, re.MULTILINE), page


def test_site_leads_to_its_repository_and_to_pypi(run_python, tmp_path):
    home = "https://example.invalid/owner/quickwood"
    build = "from mkdocs.__main__ import cli; cli()"
    run_python(build, "build", "-f", ROOT / "mkdocs.yml", "-d", tmp_path, QUICKWOOD_REPOSITORY=home)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f'href="{home}"' in page and f"{home}.git" in page and "OWNER" not in page
    assert "/project/quickwood/" in page
    assert 'data-md-component="source"' not in page


def test_search_has_an_entry_that_leads_to_each_parameter():
    tables = (ROOT / "docs" / "parameters.md").read_text(encoding="utf-8").split("\n## ", 1)[1]
    names = re.findall(r"^\| `(\w+)` \|", tables, re.MULTILINE)
    page = (SITE / "parameters.html").read_text(encoding="utf-8")
    index = json.loads((SITE / "search" / "search_index.json").read_text(encoding="utf-8"))
    entries = {entry["location"]: entry for entry in index["docs"]}
    assert len(names) > 100
    for name in names:
        assert entries[f"parameters.html#{name}"]["title"] == name
        assert page.count(f' id="{name}"') == 1
    assert "colsample_bytree" in entries["parameters.html#feature_fraction"]["text"]
