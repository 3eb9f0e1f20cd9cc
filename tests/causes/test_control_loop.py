"""The guide's control loop, built from the page and run in real time."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def loop(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    guide = (ROOT / "docs/probes-guide.md").read_text()
    (folder / "loop.c").write_text(
        re.search(r"# A control loop\n.*?```c\n(.*?)```", guide, re.S)[1]
    )
    library = build / "lib/libwhylate.a"
    command = ["cc", "-g", "-O2", "-pthread", f"-I{ROOT}/include", "loop.c", library, "-o", "loop"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "loop"


def test_the_gap_is_traced_to_its_call(whylate, loop, switches, tmp_path):
    whylate("record", "-o", tmp_path / "run", "--", loop)
    (gap,) = whylate.json("explain", tmp_path / "run", "--id", 101, "--period", "2ms")["gaps"]
    assert gap["before"] == "101" and gap["missed"] >= 39
    root = gap["root"]
    assert (root["cause"], root["call"]) == ("blocked", "clock_nanosleep")
    line = loop.with_suffix(".c").read_text().splitlines()[root["line"] - 1]
    assert root["function"] == "main" and "housekeeping" in line
    whylate("check", tmp_path / "run", "--period", "2ms", "--budget", "max=500us", status=1)


@pytest.mark.parametrize("flags", [[], ["--deadline", "40ms"]])
def test_watch_keeps_the_gap(whylate, loop, tmp_path, flags):
    said = whylate("watch", "-o", tmp_path / "kept", "--period", "2ms", *flags, "--", loop).stderr
    assert re.search(r"saved \S+: cycle 101 (began|ended)", said)
    (gap,) = whylate.json(*said.split("Next: whylate ")[1].split())["gaps"]
    assert gap["before"] == "101"
