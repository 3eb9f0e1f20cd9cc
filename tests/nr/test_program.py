"""whylate-nr as a command: scenarios, flags and refusals."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCENARIOS = ROOT / "models/nr/scenarios"

pytestmark = pytest.mark.sanitized


def test_a_scenario_file_equals_its_flags(nr):
    flags = "--set control_step_ms=20 --snr-db 5,12,15,18 --message-bytes 2500 --steps 6"
    assert nr.json(SCENARIOS / "reference.yaml") == nr.json(*flags.split())
    assert nr.json("--seed", 1, SCENARIOS / "reference.yaml") != nr.json(*flags.split())
    assert "1 env of 4 UEs, 6 steps of 20 ms" in nr(SCENARIOS / "reference.yaml").stdout


def test_a_shown_scenario_runs_the_same(nr, tmp_path):
    arguments = [SCENARIOS / "factory.yaml", "--steps", 3]
    (tmp_path / "shown.yaml").write_text(nr(*arguments, "--show").stdout)
    assert nr.json(tmp_path / "shown.yaml") == nr.json(*arguments)


def test_the_manual_has_every_key(nr):
    manual = (ROOT / "docs/nr-scenarios.md").read_text()
    keys = [line.split(":")[0] for line in nr("--show").stdout.splitlines()]
    assert len(keys) > 100
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_traced_pairs_and_no_capture_left_behind(nr, tmp_path):
    stem = tmp_path / "new" / "t"
    nr("--envs", 6, "--steps", 1, "--trace-ues", "5:2,0:0", "--tables", stem)
    assert json.loads(stem.with_suffix(".meta.json").read_text())["pairs"] == [[0, 0], [5, 2]]
    endings = ["causes.csv", "csv", "frames.csv", "meta.json", "samples.csv", "summary.csv"]
    assert sorted(path.name for path in stem.parent.iterdir()) == [f"t.{end}" for end in endings]


def test_it_joins_an_outer_recording(nr, whylate, tmp_path):
    whylate("record", "-o", tmp_path / "run", "--", nr.path, SCENARIOS / "reference.yaml")
    assert whylate.json("summary", tmp_path / "run")["messages"] == 24


def test_an_error_in_a_file_names_its_line(nr, tmp_path):
    path = tmp_path / "scenario.yaml"
    path.write_text("mu: 1\nschedular: rr\n")
    message = nr(path, status=2).stderr
    assert "scenario.yaml:2" in message and "schedular" in message and "scheduler" in message
    path.write_text("# nothing was exported\n")
    assert "scenario.yaml: it is empty" in nr(path, status=2).stderr
    path.write_text("traffic:\n  - model: poisson\n    rate_hz: -1\n")
    assert "scenario.yaml:3: rate_hz cannot be -1" in nr(path, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--set n_hark=4", 'did you mean "n_harq"'),
        ("--set mu", "KEY=VALUE"),
        ("--set mu=3", "mu cannot be 3"),
        ("--set mu=0.5", "whole number"),
        ("--set k1=", "k1 cannot be empty"),
        ("--set pf_window=nan", "pf_window cannot be nan"),
        ("--set scheduler=best", "scheduler"),
        ("--set fading=maybe", "fading"),
        ("--set bandwidth_mhz=21", "bandwidth_mhz 21"),
        ("--set control_step_ms=20.2", "control_step_ms"),
        ("--set tdd_pattern=DDXU", "tdd_pattern"),
        ("--set tdd_pattern=DDDS", "no ul data slot"),
        ("--set special_split=10,2,1", "special_split"),
        ("--set ul_data_symbols=1", "dmrs_re_per_prb"),
        ("--set mcs_table=2 --set dl_mcs_max=28", "dl_mcs_max"),
        ("--set rach=true --set rach_occasion_slots=8", "rach_occasion_slots"),
        ("--set ul_tpc=true", "ul_pc"),
        ("--set rlf=true", "n_cells"),
        ("--set n_cells=3 --snr-db 5", "snr_db"),
        ("--set ues=3 --set positions_m=1,2", "positions_m"),
        ("--set positions_m=1,2,3", "[x, y]"),
        ("--set traffic={}", "needs period_ms"),
        ("--envs 65536 --set ues=4096 --set frame_buffer=4096", "memory"),
        ("--snr-db 5,x", "snr_db cannot be x"),
        ("--steps -1", "steps"),
        ("--trace-ues 0:0", "--tables"),
        ("--format xml", "csv or parquet"),
        ("--fast", "--fast is not a flag"),
        ("absent.yaml", "absent.yaml"),
    ],
)
def test_refusals_name_the_cause(nr, arguments, words):
    assert words in nr(*arguments.split(), status=2).stderr
