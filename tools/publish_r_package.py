"""Push the R package's tarball, unpacked, to the branch from which remotes and pak install it.

    python tools/publish_r_package.py dist/quickwood_VERSION.tar.gz origin

Run it in a clone. The repository is one of the clone's remotes, a URL or a path. The branch
`r-release` gets one commit for each release, tagged r-vVERSION, and shares no history with main.
The clone's own branches, index and files are left as they are.
"""

from __future__ import annotations

import argparse
import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BRANCH = "refs/heads/r-release"


def run_git(environment: dict[str, str], *arguments: str) -> str:
    done = subprocess.run(
        ["git", *arguments], env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        sys.exit(f"git {arguments[0]} failed")
    return done.stdout.strip()


def store_files(package: Path) -> str:
    """The git tree of a folder. A checkout on Windows must not change its line ends."""
    (package / ".gitattributes").write_text("* -text\n")
    scratch = {"GIT_WORK_TREE": str(package), "GIT_INDEX_FILE": str(package.parent / "index")}
    run_git(scratch, "add", "--force", "--all")
    return run_git(scratch, "write-tree")


def publish(package: Path, repository: str) -> str:
    description = (package / "DESCRIPTION").read_text(encoding="utf-8")
    fields = dict(re.findall(r"(?m)^(\w+): (.*)$", description))
    name, email = fields["Maintainer"].rstrip(">").split(" <")
    identity = {f"GIT_{role}_NAME": name for role in ("AUTHOR", "COMMITTER")}
    identity |= {f"GIT_{role}_EMAIL": email for role in ("AUTHOR", "COMMITTER")}
    git = functools.partial(run_git, identity)

    tag = f"refs/tags/r-v{fields['Version']}"
    if git("ls-remote", repository, tag):
        sys.exit(f"{repository} has {tag} already, and a release is never replaced")
    parents = []
    if git("ls-remote", repository, BRANCH):
        git("fetch", "--quiet", "--no-tags", repository, BRANCH)
        parents = ["-p", git("rev-parse", "FETCH_HEAD")]
    subject = f"Release the R package {fields['Version']}"
    commit = git("commit-tree", *parents, "-m", subject, store_files(package))
    git("push", "--quiet", "--atomic", repository, f"{commit}:{BRANCH}", f"{commit}:{tag}")
    return f"Pushed {BRANCH} and {tag} to {repository}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tarball", type=Path, help="what `make r-package` wrote")
    parser.add_argument("repository")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["tar", "-xzf", args.tarball, "-C", folder]).returncode:
            sys.exit(f"{args.tarball} could not be unpacked")
        print(publish(Path(folder, "quickwood"), args.repository))


if __name__ == "__main__":
    main()
