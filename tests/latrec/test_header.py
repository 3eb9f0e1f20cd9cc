"""Programs written for <libe3/latrec.h>, run as latrec's users run them: by themselves."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import pytest
from latrec.converter import lines_in
from latrec.ring_files import Stamp, joined_records, read_table, write_ring

CLIENT = Path(__file__).with_name("client.c")


@pytest.fixture
def client(program, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("WHYLATE_SHM_DIR", str(tmp_path_factory.mktemp("shm")))
    return program("tests/latrec_client")


def streams(whylate, capture):
    return sorted(
        (stream["role"], stream["records"], stream["lost"])
        for stream in whylate.json("info", capture)["streams"]
    )


def tables(whylate, capture, *flags):
    output = capture.with_name(capture.name + ".csv")
    whylate("export", capture, "--format", "latrec-csv", "-o", output, *flags)
    return output


def moved(capture):
    """A copy, which holds only what the program itself left in the directory."""
    assert not os.listdir(os.environ["WHYLATE_SHM_DIR"])
    return Path(shutil.copytree(capture, capture.with_name(capture.name + ".copy")))


@pytest.mark.sanitized
def test_the_output_directory_holds_the_stamps(whylate, client, tmp_path):
    client("thread", tmp_path / "run")
    capture = moved(tmp_path / "run")
    (ring,) = read_table(tables(whylate, capture) / "rings.csv")
    assert (ring["entries"], ring["rec_count"], ring["wrapped"]) == (str(2**18), "3", "0")
    assert ring["file"] == ring["ring"] + ".latrec" and ring["ring"].startswith("gnb.rx.")

    given, stamped, unknown = read_table(tables(whylate, capture) / "records.csv")
    assert (given["stage_name"], given["t_ns"]) == ("RECORD_BEGIN", given["aux"])
    assert (stamped["seq"], stamped["aux"], stamped["aux2"]) == ("7", "7", str(2**64 - 1))
    assert (unknown["stage_name"], unknown["component"]) == ("0x99", "oai")
    assert int(unknown["cpu"]) in {cpu % 256 for cpu in os.sched_getaffinity(0)}
    assert abs(int(unknown["t_ns"]) - int(unknown["aux"])) < 10**9

    on_wall = read_table(tables(whylate, capture, "--wall") / "records.csv")[-1]
    assert abs(int(on_wall["t_ns"]) - int(on_wall["aux2"])) < 10**9


@pytest.mark.parametrize(
    ("variables", "entries", "complaint"),
    [
        ({"LATREC_ENTRIES_LOG2": 12}, 2**12, ""),
        ({"LATREC_ENTRIES_LOG2": 12, "LATREC_ENTRIES_LOG2_E3CONTROLLER_L1_KPM": 14}, 2**14, ""),
        ({"LATREC_ENTRIES_LOG2": 13, "LATREC_ENTRIES_LOG2_E3CONTROLLER_L1_KPM": 11}, 2**13, "=11"),
        ({"LATREC_ENTRIES_LOG2": "12k"}, 2**18, "=12k"),
        ({"LATREC_ENTRIES_LOG2": ""}, 2**18, ""),
    ],
)
def test_size_variables_and_exact_loss(whylate, client, tmp_path, variables, entries, complaint):
    written = entries + 10_000
    result = client("many", tmp_path / "run", written, env=variables)
    assert complaint in result.stderr and bool(result.stderr) == bool(complaint)
    ((_, records, lost),) = streams(whylate, tmp_path / "run")
    assert records + lost == written
    assert entries <= records <= entries * 1.1


def test_a_killed_program_has_its_loss_counted(whylate, client, tmp_path):
    small = {"LATREC_ENTRIES_LOG2": 12}
    client("killed", tmp_path / "run", 20_000, env=small, status=-signal.SIGKILL)
    (ring,) = read_table(tables(whylate, tmp_path / "run") / "rings.csv")
    assert (ring["rec_count"], ring["wrapped"]) == ("20000", "1")
    assert int(ring["valid"]) + int(ring["lost_records"]) == 20_000


@pytest.mark.sanitized
def test_a_forked_child_gets_a_ring_of_its_own(whylate, client, tmp_path):
    client("fork", tmp_path / "run")
    assert streams(whylate, moved(tmp_path / "run")) == [("gnb", 1010, 0), ("gnb", 2000, 0)]


@pytest.mark.sanitized
@pytest.mark.parametrize("scenario", ["explicit", "unclosed"])
def test_explicit_rings_outlive_fork_and_exit(whylate, client, tmp_path, scenario):
    leaks = {"ASAN_OPTIONS": f"detect_leaks={int(scenario == 'explicit')}"}
    assert client(scenario, tmp_path / "run", env=leaks).stderr == ""
    assert streams(whylate, moved(tmp_path / "run")) == [("gnb", 3, 0), ("gnb", 5, 0)]


def test_each_ring_goes_to_the_directory_of_its_time(whylate, client, tmp_path):
    client("elsewhere", tmp_path / "first", tmp_path / "second")
    assert streams(whylate, tmp_path / "first") == [("latrec_client", 1, 0)]
    (ring,) = read_table(tables(whylate, moved(tmp_path / "second")) / "rings.csv")
    assert ring["ring"].startswith("dapp.worker.") and ring["valid"] == "2"


def test_a_directory_that_cannot_be_made_costs_one_message(client, tmp_path):
    (message,) = client("many", tmp_path / "no" / "parent", 10).stderr.splitlines()
    assert "no/parent" in message and "latrec_set_output_dir" in message


def test_runs_add_to_a_directory_that_holds_older_rings(whylate, client, tmp_path):
    write_ring(tmp_path, "dapp.1", [Stamp(1000, "RECV", 1)])
    client("many", tmp_path, 5)
    client("many", tmp_path, 6)
    assert [records for _, records, _ in streams(whylate, tmp_path)] == [1, 5, 6]


@pytest.mark.parametrize("scenario", ["fork", "explicit"])
def test_whylate_record_takes_the_rings_over(whylate, client, tmp_path, scenario):
    whylate("record", "-o", tmp_path / "run", "--", client.path, scenario, tmp_path / "own")
    assert not (tmp_path / "own").exists()
    assert len(read_table(tables(whylate, tmp_path / "run") / "rings.csv")) == 2


@pytest.mark.sanitized
def test_a_capture_is_joined_and_converted_as_rings_are(whylate, client, data, tmp_path):
    folder = data / "latrec" / "b_full_path"
    rings_of = defaultdict(list)
    for row in read_table(folder / "processes.csv"):
        rings_of[row["process"]].append(folder / "rings" / f"{row['ring']}.latrec")
    for rings in rings_of.values():
        client("replay", tmp_path / "run", *rings, env={"LATREC_ENTRIES_LOG2": 12})

    def joins(path):
        keys = "time_ns", "role", "event", "seq", "aux", "source", "doubtful"
        return [[record[key] for key in keys] for record in joined_records(whylate, path)]

    assert joins(tmp_path / "run") == joins(folder / "rings")
    written, expected = lines_in(tables(whylate, tmp_path / "run")), lines_in(folder / "expected")
    assert written.keys() == expected.keys()
    assert written["libe3.csv"] == expected["libe3.csv"]
    assert written["ocudu.csv"] == expected["ocudu.csv"]


@pytest.mark.sanitized
def test_whylates_own_probes_pass_through_the_join(whylate, program, tmp_path):
    program("tests/latrec_mixed")(tmp_path / "run")
    lines = whylate("export", tmp_path / "run", "--format", "jsonl", "-o", "-").stdout.splitlines()
    first, own, last = map(json.loads, lines)
    assert (own["event"], own["id"], own["cell"], own["prbs"]) == ("own.stage", 8, "north", 273)
    assert first["generation"] == last["generation"]
    result = whylate("export", tmp_path / "run", "--format", "latrec-csv", "-o", tmp_path / "csv")
    assert "are left out" in result.stderr


def test_sampled_ids_are_warned_of_and_flagged(whylate, client, tmp_path):
    whylate("record", "-o", tmp_path / "run", "--one-in", 10, "--", client.path, "many", "", 500)
    assert "only some ids" in whylate("info", tmp_path / "run").stderr
    records = joined_records(whylate, tmp_path / "run")
    assert 0 < len(records) < 500 and all(record["doubtful"] for record in records)


@pytest.fixture(scope="module")
def compile_client(build, tmp_path_factory):
    """Builds the client against an installed whylate, with nothing but pkg-config's flags."""
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(
        ["cmake", "--install", build, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL
    )
    modules = next(prefix.rglob("whylate-latrec.pc")).parent
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "whylate-latrec"],
        env={**os.environ, "PKG_CONFIG_PATH": str(modules)},
        text=True,
    ).split()

    def compile_as(output, *command):
        strict = "-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread"
        rpath = f"-Wl,-rpath,{modules.parent}"
        subprocess.run([*command, *strict, CLIENT, "-o", output, *flags, rpath], check=True)
        return output

    return compile_as


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -std=c++11 -x c++"])
def test_it_builds_with_pkg_config(whylate, compile_client, tmp_path, compiler):
    defines = "-DLIBE3_ENABLE_LATREC", f'-DLATREC_DEFAULT_DIR="{tmp_path}/default"'
    subprocess.run([compile_client(tmp_path / "on", *compiler.split(), *defines), "thread", ""])
    assert streams(whylate, tmp_path / "default") == [("gnb.rx", 3, 0)]

    off = compile_client(tmp_path / "off", *compiler.split(), "-DWITHOUT_EXPLICIT_RINGS")
    subprocess.run([off, "thread", tmp_path / "unused"], check=True)
    assert not (tmp_path / "unused").exists()
    symbols = subprocess.check_output(["nm", off], text=True)
    assert "main" in symbols and "latrec" not in symbols and "whylate" not in symbols


def test_explicit_rings_record_without_the_macro(whylate, compile_client, tmp_path):
    subprocess.run([compile_client(tmp_path / "off", "cc"), "explicit", tmp_path / "run"])
    assert streams(whylate, tmp_path / "run") == [("gnb", 3, 0), ("gnb", 5, 0)]


def test_a_follower_waits_for_the_first_ring_of_a_program_that_has_joined(
    whylate, client, tmp_path
):
    capture = tmp_path / "run"
    command = [whylate.path, "record", "-q", "-o", capture, "--", client.path, "late", capture]
    with subprocess.Popen(command):
        while not (capture / "process-1.wly").exists():
            time.sleep(0.01)
        followed = whylate("print", capture, "--follow").stdout
    assert followed and followed == whylate("print", capture).stdout
