"""Fixtures for every test: the build under test, the command, and the public data."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def wide_terminal():
    """A sentence is then one line, and names are whole. text/test_picture.py tests the width."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "100000")
        yield


class Command:
    """Runs one program and checks its exit status."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, status=0, env=None, timeout=120, **options):
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            text=True,
            env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
            timeout=timeout,
            **options,
        )
        assert result.returncode == status, result.stdout[-2000:] + result.stderr[-4000:]
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("WHYLATE_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def program(build):
    """program("examples/cdc") is a Command for that file of the build."""
    return lambda name: Command(build / name)


@pytest.fixture(scope="session")
def whylate(program):
    return program("bin/whylate")


@pytest.fixture(scope="session")
def real_inputs(program, data, tmp_path_factory):
    """One input of each sort, by name. The demo was recorded on a busy host, with `--seconds 0.3
    --stall send:301:60`, and is stored so that this host's noise cannot change its answers. Its
    worst message, 300, lies within a pixel of 301. latrec/test_example.py records it live."""
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copytree(ROOT / "tests/draw/demo", folder / "demo")
    program("examples/mesh")("--seed", 4, "--stalls", 3, "--trace", folder / "simulation")
    radio = ["--snr-db", "5,12,15", "--message-bytes", 9000, "--steps", 5]
    program("bin/whylate-nr")(*radio, "--trace", folder / "slots")
    made = {name: folder / name for name in ("demo", "simulation", "slots")}
    return made | {"5g": data / "edaf/uplink.csv", "ros2": data / "ctf/ros2"}


@pytest.fixture(scope="session")
def data():
    """The public test files, which are not part of the project."""
    folder = Path(os.environ.get("WHYLATE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"{folder} is missing, and CI may not skip the tests that read it")
        pytest.skip(f"{folder} is absent; set WHYLATE_TEST_DATA to the public test files")
    return folder


@pytest.fixture(scope="session")
def cannot():
    """cannot(reason) skips a test that this host does not allow. CI must allow them all."""
    return lambda reason: (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def findings(whylate):
    return {check["name"]: check for check in whylate.json("doctor")["checks"]}


@pytest.fixture
def switches(findings, cannot):
    """What doctor says of switch records, which the test needs."""
    if not findings["context switches"]["good"]:
        cannot(findings["context switches"]["finding"])
    return findings["context switches"]["finding"]


@pytest.fixture
def root(switches, cannot):
    if os.geteuid() != 0:
        cannot("needs root")


@pytest.fixture
def unprivileged():
    """The words before a command that run it as a user whom no other test shares limits with."""
    user = 60000 + os.getpid() % 5000
    prefix = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return prefix if os.geteuid() == 0 else []
