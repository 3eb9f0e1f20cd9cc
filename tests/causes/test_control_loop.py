"""The guide's control loop, built from the page and run in real time."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def compile_loop(build, tmp_path_factory):
    def run(source):
        folder = tmp_path_factory.mktemp("loop")
        (folder / "loop.c").write_text(source)
        command = ["cc", "-g", "-O2", "-pthread", f"-I{ROOT}/include", "loop.c"]
        subprocess.run([*command, build / "lib/libwhylate.a", "-o", "loop"], cwd=folder, check=True)
        return folder / "loop"

    return run


@pytest.fixture(scope="module")
def loop(compile_loop):
    guide = (ROOT / "docs/probes-guide.md").read_text()
    source = re.search(r"# A control loop\n.*?```c\n(.*?)```", guide, re.S)[1]
    # Longer, so that it stands out from whatever pauses a loaded host adds.
    return compile_loop(source.replace("usleep(80000)", "usleep(300000)"))


def test_the_gap_is_traced_to_its_call(whylate, loop, switches, tmp_path):
    whylate("record", "-o", tmp_path / "run", "--", loop)
    (gap,) = whylate.json("explain", tmp_path / "run", "--id", 101, "--period", "2ms")["gaps"]
    assert gap["before"] == "101" and gap["missed"] >= 149
    root = gap["root"]
    assert (root["cause"], root["call"]) == ("blocked", "clock_nanosleep")
    line = loop.with_suffix(".c").read_text().splitlines()[root["line"] - 1]
    assert root["function"] == "main" and "housekeeping" in line
    whylate("check", tmp_path / "run", "--period", "2ms", "--budget", "max=500us", status=1)


def test_the_gap_of_a_loop_that_wakes_unevenly(whylate, compile_loop, loop, switches, tmp_path):
    """As on a full host, every third cycle wakes over two periods late, and the next catch up."""
    late = "if (cycle % 3 == 0) usleep(4500);\nWHYLATE_BEGIN"
    uneven = compile_loop(loop.with_suffix(".c").read_text().replace("WHYLATE_BEGIN", late))
    whylate("record", "-o", tmp_path / "run", "--", uneven)
    (gap,) = whylate.json("explain", tmp_path / "run", "--id", 101, "--period", "2ms")["gaps"]
    assert (gap["root"]["call"], gap["root"]["function"]) == ("clock_nanosleep", "main")


@pytest.mark.parametrize("flags", [[], ["--deadline", "40ms"]])
def test_watch_keeps_the_gap(whylate, loop, tmp_path, flags):
    said = whylate("watch", "-o", tmp_path / "kept", "--period", "2ms", *flags, "--", loop).stderr
    assert re.search(r"saved \S+: cycle 101 (began|ended)", said)
    (gap,) = whylate.json(*said.split("Next: whylate ")[1].split())["gaps"]
    assert gap["before"] == "101"
