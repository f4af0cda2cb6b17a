"""A MkDocs hook that lets links and the search lead to one parameter's row of parameters.md.

The search knows only headings, and a heading for each would make the page several times as long.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page

PAGE = "parameters.html"
BOOST = 3
NAME = re.compile(r"<tr>\s*<td><code>(\w+)</code></td>")
ROW = re.compile(r'<tr id="(\w+)">.*?<td>((?:(?!<td>).)*)</td>\s*</tr>', re.DOTALL)


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if page.url != PAGE:
        return html
    introduction, heading, tables = html.partition("<h2")
    return introduction + heading + NAME.sub(r'<tr id="\1"><td><code>\1</code></td>', tables)


def on_post_build(config: MkDocsConfig) -> None:
    """Put an entry for each row, with its meaning and aliases, in place of its table's text."""
    path = Path(config.site_dir, "search", "search_index.json")
    index = json.loads(path.read_text(encoding="utf-8"))
    for entry in index["docs"]:
        if entry["location"].startswith(f"{PAGE}#"):
            entry["text"] = ""
    for name, meaning in ROW.findall(Path(config.site_dir, PAGE).read_text(encoding="utf-8")):
        row = {"location": f"{PAGE}#{name}", "title": name, "text": f"<p>{meaning}</p>"}
        index["docs"].append(row | {"boost": BOOST})
    path.write_text(json.dumps(index, separators=(",", ":")), encoding="utf-8")
