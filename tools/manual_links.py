"""A MkDocs hook that brings the files which the manual links to outside docs/ into the site.

Pages link to them by relative paths, which work in the repository. On the site each becomes a page
under repository/, so the site is whole wherever it is served. The repository's own address is
filled in where it is known.
"""

from __future__ import annotations

import json
import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parent.parent
IN_NAVIGATION = ["CHANGELOG.md", "CONTRIBUTING.md"]
ANY_REPOSITORY = "https://github.com/OWNER/quickwood"
CODE_OR_LINK = re.compile(r"(`+)(?s:.*?)\1|\]\((?!\w+:)(?P<target>[^)#\s]+)")
LANGUAGES = {".c": "c", ".h": "c", ".py": "python", ".R": "r", ".sh": "sh"}


def address(path: str) -> str:
    """Return where a path of the repository is on the site."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    if (ROOT / path).is_dir():
        return f"repository/{path}/index.md"
    return f"repository/{path.removesuffix('.md')}.md"


def relinked(text: str, path: str, linked: list[str]) -> str:
    """Return the text of `path` with the site's links, and add their targets to `linked`."""

    def replace(match: re.Match[str]) -> str:
        if match["target"] is None:
            return match[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), match["target"]))
        if not (ROOT / target).exists():
            return match[0]  # MkDocs reports it
        linked.append(target)
        return "](" + posixpath.relpath(address(target), posixpath.dirname(address(path)) or ".")

    return CODE_OR_LINK.sub(replace, text)


def as_markdown(path: str) -> str:
    source = ROOT / path
    if source.is_dir():
        names = sorted(entry.name for entry in source.iterdir() if entry.name[0] not in "._")
        return f"# {path}/\n\n" + "".join(f"- [{name}]({source.name}/{name})\n" for name in names)
    text = source.read_text(encoding="utf-8")
    if source.suffix == ".md":
        return text
    if source.suffix == ".ipynb":
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
        return "\n\n".join(f"```python\n{s}\n```" if kind == "code" else s for kind, s in cells)
    return f"# {path}\n\n````{LANGUAGES.get(source.suffix, 'text')}\n{text}````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pending = [f"docs/{page.src_uri}" for page in files.documentation_pages()] + IN_NAVIGATION
    done = set()
    for path in pending:  # which grows as links are found
        if path in done or not address(path).endswith(".md"):
            continue
        done.add(path)
        text = relinked(as_markdown(path), path, pending)
        if (page := files.get_file_from_path(address(path))) is None:
            files.append(page := File(address(path), None, config.site_dir, False))
        page.content_string = text.replace(ANY_REPOSITORY, config.repo_url or ANY_REPOSITORY)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> None:
    """In search results, put the repository's files last."""
    if page.file.src_uri.startswith("repository/"):
        page.meta["search"] = {"boost": 0.02}


def on_post_page(output: str, page: Page, config: MkDocsConfig) -> str:
    """With this attribute, the theme has each reader's browser ask GitHub for the stars."""
    return output.replace(' data-md-component="source"', "")
