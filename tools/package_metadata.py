"""The parts of the package's metadata that name its repository. scikit-build-core asks for them.

The repository is QUICKWOOD_REPOSITORY, such as https://github.com/OWNER/quickwood, which the
workflows set. Without it the package has no links, rather than links that lead nowhere.
"""

from __future__ import annotations

import email
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RELATIVE_LINK = re.compile(r"\[([^\]]+)\]\((?!\w+:|#)([^)]+)\)")


def repository() -> str:
    """An sdist remembers its own."""
    if not (ROOT / "PKG-INFO").exists():
        return os.environ.get("QUICKWOOD_REPOSITORY", "").rstrip("/")
    links = email.message_from_bytes((ROOT / "PKG-INFO").read_bytes()).get_all("Project-URL", [])
    return dict(str(link).split(", ", 1) for link in links).get("Source", "")


def manual(home: str) -> str:
    """Where release.yml publishes the site. GitHub forwards from there to a custom domain."""
    if on_github := re.fullmatch(r"https://github\.com/([^/]+)/([^/]+)", home):
        return f"https://{on_github[1].lower()}.github.io/{on_github[2]}/"
    return f"{home}/blob/v{version()}/docs/index.md"


def version() -> str:
    header = (ROOT / "include" / "quickwood.h").read_text(encoding="utf-8")
    return str(re.findall(r'#define QW_VERSION "(.*)"', header)[0])


def dynamic_metadata(field: str, settings: Mapping[str, Any], project: Mapping[str, Any]) -> Any:
    """PyPI cannot follow relative links, so they go to the files as they are at the release."""
    home = repository()
    files = f"{home}/blob/v{version()}"
    if field == "readme":
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        text = RELATIVE_LINK.sub(rf"[\1]({files}/\2)" if home else r"\1", readme)
        return {"content-type": "text/markdown", "text": text}
    links = {
        "Source": home,
        "Documentation": manual(home),
        "Changelog": f"{files}/CHANGELOG.md",
        "Issues": f"{home}/issues",
    }
    return links if home else {}
