"""What a stamp records, and what it costs its program."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from record import stored_format

ROOT = Path(__file__).resolve().parents[2]
STRICT = "-O2 -Wall -Wextra -Wshadow -Wconversion -pedantic -Werror"
COMPILERS = [
    "gcc -std=c11",
    "clang -std=c11",
    "g++ -x c++ -std=c++11 -Wold-style-cast",
    "clang++ -x c++ -std=c++20",
]


@pytest.mark.sanitized
def test_fields_keep_their_types_and_extremes(rig, run):
    run("fields")
    typed, wide = rig.streams()[0].records
    assert typed.id == 2**64 - 1
    assert typed.fields == {
        "u": 2**64 - 1,
        "i": -(2**63),
        "f": -0.1,
        "e": "failed",
        "t": "12345678",
        "none": "",
        "long": "x" + "é" * 59,
    }
    assert (wide.id, list(wide.fields.values())) == (42, list(range(20)))


def test_recording_is_off_by_default(rig, tmp_path):
    assert rig.scenario("plain", 100, cwd=tmp_path).stderr == ""
    assert not list(tmp_path.iterdir()) and not rig.left_in_shared_memory()


def test_a_start_that_failed_can_be_tried_again(rig):
    result = rig.scenario("starts_twice", 5, rig.capture)
    assert result.stdout.split() == ["-20", "0"] and len(result.stderr.splitlines()) == 1
    assert [r.id for r in rig.streams()[0].records] == [5, 6, 7, 8, 9]


def test_stamps_cause_no_page_fault_and_keep_errno(run):
    assert run("faults", 600_000).stdout.split() == ["0", "1"]


def test_stamps_make_no_system_call(rig, run):
    run("no_system_calls", 600_000)
    info = rig.info()
    assert info["records"] + info["lost"] == 600_001 and info["records"] > 200_000


def test_rings_are_sized_globally_and_by_role(rig):
    def sizes():
        return [(s["role"], s["ring_bytes"]) for s in rig.info()["streams"]]

    rig.fly("roles", 10, env={"WHYLATE_RING_SIZE_SMALL_ONE": "64K"})
    assert sorted(sizes()) == [("large", 8 << 20), ("small.one", 64 << 10), ("small.one", 64 << 10)]
    rig.record("roles", 10, flags=["--ring-size", "1M", "--ring-size", "large=2M"])
    assert sorted(sizes()) == [("large", 2 << 20), ("small.one", 1 << 20), ("small.one", 1 << 20)]


@pytest.mark.parametrize("name", ["WHYLATE_RING_SIZE", "WHYLATE_WHEN_FULL"])
def test_a_bad_setting_is_named_once_and_recording_goes_on(rig, name):
    (line,) = rig.fly("roles", 10, env={name: "lots"}).stderr.splitlines()
    assert f"{name}=lots" in line
    assert rig.info()["records"] == 30


def test_events_past_the_limit_count_as_lost(rig):
    (line,) = rig.fly("too_many_events", 16_400).stderr.splitlines()
    info = rig.info()
    assert "16,384 events" in line
    assert (info["records"], info["lost"]) == (16_384, 16)


@pytest.fixture(scope="module")
def shell(build, tmp_path_factory):
    """Runs a command beside an installation that pkg-config finds."""
    prefix = tmp_path_factory.mktemp("installed")
    subprocess.check_output(["cmake", "--install", build, "--prefix", prefix])
    modules = next(prefix.glob("**/whylate.pc")).parent

    def run(command, **variables):
        environment = os.environ | {"PKG_CONFIG_PATH": str(modules)} | variables
        return subprocess.check_output(command, shell=True, cwd=prefix, env=environment, text=True)

    return run


@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_probe_builds_strictly_and_records(rig, shell, compiler):
    source = ROOT / "tests/record/every_probe.c"
    shell(f"{compiler} {STRICT} '{source}' $(pkg-config --cflags --libs whylate)")
    assert shell("./a.out") == "0\n", "a probe that is off evaluated an argument"
    assert shell("./a.out", WHYLATE_DIR=str(rig.capture)) == "23\n"
    (stream,) = rig.streams()
    assert [r.id for r in stream.records] == [*range(1, 21), 0, 16]
    assert [r.time_ns for r in stream.records if r.is_given] == [1000, 2000, 3000, 4000]
    assert {r.event: r.place for r in stream.records if r.place != "inferred"} == {
        "begin": "first",
        "begin.in": "first",
        "end": "end",
        "end.in": "end",
    }
    assert stream.records[-2].fields == {"reason": "why"}
    assert stream.records[-1].fields == {"u": 1, "i": -1, "f": 0.5, "t": "text", "e": "b"}
    events = {(e["name"], e["kind"], e["space"]) for e in rig.info()["events"]}
    assert events >= {
        (f"{kind}{'.in' if space else ''}", kind, space)
        for kind in ("stage", "drop", "discard", "cause")
        for space in ("", "layer")
    }


@pytest.mark.parametrize("compiler", COMPILERS)
def test_disabled_probes_leave_no_symbol_and_evaluate_nothing(rig, shell, compiler):
    source = ROOT / "tests/record/every_probe.c"
    shell(f"{compiler} {STRICT} -O0 -DWHYLATE_DISABLE '{source}' $(pkg-config --cflags whylate)")
    assert shell("./a.out", WHYLATE_DIR=str(rig.capture)) == "0\n"
    assert not re.search("whylate|wly_", shell("nm a.out; strings a.out"), re.IGNORECASE)
    assert not rig.capture.exists()


CPP_COMPILERS = ["g++ -std=c++11 -Wold-style-cast -O0", "clang++ -std=c++20"]
FNV_1A = {"a": 0xAF63DC4C8601EC8C, "foobar": 0x85944171F73967E8}  # its published test vectors


@pytest.mark.parametrize("compiler", CPP_COMPILERS)
def test_cpp_values_and_scopes(rig, shell, compiler):
    build = f"{compiler.replace(' ', f' {STRICT} ', 1)} '{ROOT}/tests/record/cpp_values.cpp'"
    shell(f"{build} -DWHYLATE_DISABLE $(pkg-config --cflags whylate) -o disabled")
    shell(f"{build} $(pkg-config --cflags --libs whylate)")
    assert shell("./disabled; ./a.out") == "0\n0\n"
    assert shell("./a.out", WHYLATE_DIR=str(rig.capture)) == "2\n"
    texts = {"owned": "a" * 40 + "b", "long": "x" + "é" * 59, "null": "", "old_null": ""}
    view = [("view", FNV_1A["foobar"], {"part": "abc", "empty": ""})] * ("++20" in compiler)

    def scopes(fails):
        yield "handle.begin", FNV_1A["foobar"], {"fails": fails}
        yield from [("inner.begin", 1, {}), ("flush.begin", 0, {})]
        yield from [("flush.end", 0, {}), ("inner.done", 1, {})]
        yield "handle.done", FNV_1A["foobar"], {}

    assert [(r.event, r.id, r.fields) for r in rig.streams()[0].records] == [
        ("pointer", 4096, {"at": 4096, "mode": "failed", **texts}),
        ("as_before", 77, {"bits": 9, "constant": 3, "atomic": 5.0}),
        ("link", 4096, {"child": FNV_1A["a"]}),
        *view,
        *scopes(0),
        *scopes(1),
        ("caught", 0, {}),
    ]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_each_cpp_value_that_will_not_do_gets_one_error(shell, compiler):
    source = """#include <whylate/record.h>
        struct Other {};
        void f(Other other, char *buffer, int number) {
            WHYLATE_STAMP("a", other);
            WHYLATE_STAMP("b", buffer);
            WHYLATE_STAMP("c", 1, WHYLATE_U64("n", other));
            WHYLATE_STAMP("d", 1, WHYLATE_TEXT("t", number));
        }"""
    command = f"{compiler} -fsyntax-only -x c++ - $(pkg-config --cflags whylate)"
    said = shell(f'! echo "$SOURCE" | {command} 2>&1', SOURCE=source)
    errors = [line for line in said.splitlines() if " error: " in line]
    for advice in "an id must be", "a char pointer", "takes a number", "takes a C string":
        assert sum(advice in error for error in errors) == 1
    assert len(errors) == 4


def test_the_library_needs_only_libc(build):
    listing = subprocess.check_output(["readelf", "-d", build / "lib/libwhylate.so"], text=True)
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", listing)
    assert "libc" in needed and all(re.match("libc$|libpthread|ld-", name) for name in needed)


def test_the_manuals_program_runs(rig, shell):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/probes.md").read_text(), re.DOTALL)[1]
    shell('echo "$SOURCE" | cc -x c - $(pkg-config --cflags --libs whylate)', SOURCE=source)
    shell(f"bin/whylate record -q -o '{rig.capture}' -- ./a.out")
    assert len(stored_format.streams(rig.capture)[0].records) == 2000


def test_a_link_without_a_child_costs_only_its_own_stamps(rig, program):
    program("tests/script")(input="t 1 link - 7\nt 2 stage a 7\n", env={"WHYLATE_DIR": rig.capture})
    info = rig.info()
    assert (info["records"], info["lost"]) == (1, 1)
