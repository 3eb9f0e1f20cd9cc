"""spin checks the ring's protocol, and that every fence in it is needed."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).resolve().parents[2] / "src/format/ring.pml"
ORDERINGS = re.findall(r"#define (\w+(?:FENCE|RELEASE|ACQUIRE)) ", MODEL.read_text())


def verify(folder, *definitions):
    shutil.copy(MODEL, folder)
    subprocess.check_output(["spin", *definitions, "-a", MODEL.name], cwd=folder)
    subprocess.check_output(["gcc", "-w", "-DSAFETY", "-o", "pan", "pan.c"], cwd=folder)
    return subprocess.run(["./pan", "-w20"], cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize("policy", ["OVERWRITES", "WAITS"])
def test_no_order_of_events_tears_or_miscounts_a_record(tmp_path, policy):
    report = verify(tmp_path, f"-D{policy}")
    assert "errors: 0" in report
    assert "depth too small" not in report and "not completed" not in report
    assert "unreached in proctype writer\n\t(0 of" in report


@pytest.mark.parametrize("ordering", ORDERINGS)
def test_the_protocol_fails_without(tmp_path, ordering):
    assert len(ORDERINGS) == 6
    assert "assertion violated" in verify(tmp_path, f"-DWITHOUT={ordering}")
