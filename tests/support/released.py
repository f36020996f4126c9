"""The code of a release, taken from the repository's history and run with today's interpreter."""

import atexit
import compileall
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

# Every release, oldest first. Add a commit here when it is released.
RELEASES = ("1c13fae",)

ROOT = Path(__file__).parents[2]
_PARTS = ("operator", "charts", "examples", "docs", "pyproject.toml")


class MissingCommit(Exception):
    pass


class Checkout:
    """One version of the project, in the folder `root`."""

    def __init__(self, name, root):
        self.name, self.root = name, root
        self._source = root / "operator"

    @property
    def env(self):
        """What makes Python import this version of `trimtab`, and not the installed one."""
        paths = filter(None, [str(self._source), os.environ.get("PYTHONPATH")])
        return {"PYTHONPATH": os.pathsep.join(paths)}

    def crds(self):
        files = sorted((self.root / "charts" / "trimtab" / "files" / "crds").glob("*.yaml"))
        return [yaml.load(file.read_text(), yaml.CSafeLoader) for file in files]

    def python(self, *arguments):
        """Run Python on this version, and return what it prints."""
        command = [sys.executable, "-P", *arguments]
        result = subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start_operator(self, cluster, *flags, grace="1s", kubeconfig=None):
        """Like `cluster.start_operator`. A version that has no `--absence-grace` gets none."""
        if not (self._source / "trimtab" / "runtime" / "absence.py").exists():
            grace = None
        return cluster.start_operator(*flags, kubeconfig=kubeconfig, env=self.env, grace=grace)


TODAY = Checkout("today", ROOT)


@functools.cache
def checkout(commit):
    """Any commit, in a temporary folder that lasts as long as this process."""
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", "--format=tar", "--end-of-options", commit, *_PARTS],
        capture_output=True,
    )
    if archive.returncode:
        cause = archive.stderr.decode(errors="replace").strip()
        raise MissingCommit(
            f"cannot read the commit {commit} from the history of {ROOT} ({cause}). "
            "A shallow clone gets the older commits with `git fetch --unshallow`."
        )
    root = Path(tempfile.mkdtemp(prefix="trimtab-checkout-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    # Otherwise the first start would pay for compiling, and a benchmark would count that.
    compileall.compile_dir(root / "operator", quiet=1)
    return Checkout(commit, root)
