"""Puts the build's Python package on the path, of this process and of those that it starts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("WHYLATE_BUILD", Path(__file__).parents[2] / "build")).resolve()
PACKAGES = BUILD / "python"

sys.path.insert(0, str(PACKAGES))

# A build with sanitizers has no package.
if "\nWHYLATE_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text():
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    """record(source) runs a Python program with recording on, and gives its capture."""

    def run(source):
        capture = tmp_path_factory.mktemp("python") / "run"
        subprocess.run(
            [BUILD / "bin/whylate", "record", "-o", capture, "--", sys.executable, "-c", source],
            env={**os.environ, "PYTHONPATH": str(PACKAGES)},
            check=True,
            timeout=120,
        )
        return capture

    return run
