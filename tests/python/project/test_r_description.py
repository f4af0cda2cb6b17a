"""The R package names its repository, if that is known when it is assembled."""

import email
import shutil
from pathlib import Path

import pytest

import quickwood

ROOT = Path(__file__).parents[3]
HOME = "https://github.com/OWNER/quickwood"
LINKS = {"URL": f"{HOME}, https://owner.github.io/quickwood/", "BugReports": f"{HOME}/issues"}


@pytest.mark.parametrize(("home", "links"), [("", {}), (HOME, LINKS)])
def test_the_links_follow_the_repository(monkeypatch, tmp_path, home, links):
    monkeypatch.syspath_prepend(ROOT / "tools")
    monkeypatch.setenv("QUICKWOOD_REPOSITORY", home)
    from build_r_package import describe

    description = Path(shutil.copy(ROOT / "clients" / "r" / "DESCRIPTION", tmp_path))
    describe(description)
    fields = email.message_from_string(description.read_text())
    assert fields["Version"] == quickwood.__version__
    assert {name: fields[name] for name in LINKS if name in fields} == links
