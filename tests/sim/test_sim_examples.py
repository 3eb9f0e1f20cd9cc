"""The example models, run as a user would."""

import resource
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLISHED = {"sent": 204018, "received": 204015, "checksum": 20811162120}


@pytest.mark.sanitized
@pytest.mark.parametrize("workers", [0, 1, 2])
def test_chronons_published_run(cdc, workers):
    flags = "--write-hz 914000000 --read-hz 1326000000 --read-phase-ps 137 --depth 16 --stages 2"
    assert cdc(*flags.split(), "--batches", 500_000, "--workers", workers) == PUBLISHED


def test_its_trace_has_the_published_number_of_events(cdc, whylate, tmp_path):
    assert cdc("--trace", tmp_path / "run") == PUBLISHED
    info = whylate.json("info", tmp_path / "run")
    assert (info["records"], info["lost"]) == (1_204_009, 0)


def test_pairs_add_up_whatever_their_work(cdc):
    one = cdc("--batches", 3000)
    three = cdc("--batches", 3000, "--pairs", 3, "--work", 50, "--workers", 4)
    assert three == {key: 3 * value for key, value in one.items()}


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--depth 12", "power of two"),
        ("--write-hz 1e9", "whole number"),
        ("--stages", "needs a value"),
        ("--speed 3", "unknown argument"),
        ("--read-hz 999999937", "overflow"),
    ],
)
def test_bad_flags_are_named(program, flags, message):
    assert message in program("examples/cdc")(*flags.split(), status=2).stderr


@pytest.mark.sanitized
def test_three_domains_agree_with_their_yaml_and_in_parallel(three_domains):
    result = three_domains("--loads", 2000)
    assert result["hits"] + result["misses"] == result["loads"] == 2000
    assert result["wrong"] == 0
    assert result["drained"]
    clocks = ROOT / "examples/three_domains/clocks.yaml"
    assert three_domains("--loads", 2000, "--clocks", clocks, "--workers", 3) == result


def test_a_full_disk_frees_the_run_and_is_reported(program, whylate, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    flags = ["--batches", 3_000_000, "--ring-bytes", 1 << 18, "--trace", tmp_path / "run"]
    result = program("examples/cdc")(*flags, status=2, preexec_fn=limit_files)
    assert f"cdc: {tmp_path / 'run'}" in result.stderr
    assert whylate.json("info", tmp_path / "run")["records"] > 0
