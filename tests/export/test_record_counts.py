"""Every output holds the records that `info` counts: no context switch, and nothing derived."""

import csv
import io

import pytest
from latrec.ring_files import read_table

pytestmark = pytest.mark.sanitized

HEAD = "time_ns,event,id,kind,role,process,pid,tid,ordinal,flags,state,cpu,faults,count,until_ns\n"
KERNEL = (
    "20,whylate.switch,8,switch,kernel,app,7,,0,,blocked,0,0,,\n"
    "20,whylate.loss,,loss,kernel,app,7,,1,,,,,5,50\n"
    "50,whylate.switch,8,switch,kernel,app,7,,6,,running,0,0,,\n"
)
PROGRAM = (
    "10,begin,1,stage,main,app,7,8,0,,,,,,\n"
    "60,guess,1,note,main,app,7,8,1,derived,,,,,\n"
    "70,end,1,stage,main,app,7,8,1,,,,,,\n"
)


@pytest.fixture
def mixed(tmp_path):
    rows = sorted((PROGRAM + KERNEL).splitlines(keepends=True), key=lambda row: row[:2])
    (tmp_path / "in.csv").write_text(HEAD + "".join(rows))
    return tmp_path / "in.csv"


def printed(whylate, *arguments):
    return [line.split()[2] for line in whylate("print", *arguments).stdout.splitlines()]


def exported(whylate, *arguments):
    result = whylate("export", *arguments, "-o", "-")
    return [row["event"] for row in csv.DictReader(io.StringIO(result.stdout))], result.stderr


def test_only_the_programs_records_come_by_default(whylate, mixed):
    assert whylate.json("info", mixed)["records"] == 2
    assert printed(whylate, mixed) == printed(whylate, mixed, "-e", "*") == ["begin", "end"]
    rows, warning = exported(whylate, mixed)
    assert rows == ["begin", "end"]
    assert "--all-records" in warning and "lost" not in warning
    (dump,) = whylate.json("stats", mixed)["dumps"]
    assert (dump["records"], dump["lost"]) == (2, 0)


def test_the_others_come_on_request(whylate, mixed, tmp_path):
    everything = ["begin", "whylate.switch", "whylate.loss", "whylate.switch", "guess", "end"]
    assert printed(whylate, mixed, "--all-records") == everything
    assert exported(whylate, mixed, "--all-records")[0] == everything
    assert printed(whylate, mixed, "-e", "whylate.switch") == everything[1:4]
    declared = tmp_path / "statistics.yaml"
    declared.write_text("statistics: {all: {event: '*'}, switches: {event: whylate.switch}}")
    found = whylate.json("stats", mixed, "--declare", declared)["dumps"][0]["statistics"]
    assert (found["all"]["value"], found["switches"]["value"]) == (2, 2)


def test_a_window_of_switches_alone_is_called_empty(whylate, mixed):
    rows, warning = exported(whylate, mixed, "--since", 15, "--until", 55)
    assert rows == []
    assert "nothing is in the window" in warning


def test_latrecs_inferred_links_are_not_counted(whylate, data):
    rings = data / "latrec/b_full_path/rings"
    written = len(read_table(rings.parent / "expected/records.csv"))
    assert whylate.json("info", rings)["records"] == written
    assert len(printed(whylate, rings)) == len(exported(whylate, rings)[0]) == written
    assert whylate.json("stats", rings)["dumps"][0]["records"] == written


def test_an_export_heeds_every_repeated_flag(whylate, mixed):
    assert exported(whylate, mixed, "--events", "begin", "--events", "end")[0] == ["begin", "end"]
    assert exported(whylate, mixed, "--where", "time_ns > 10", "--where", "id == 1")[0] == ["end"]


def test_consume_takes_no_records_out_of_journeys(whylate, mixed, tmp_path):
    hops = tmp_path / "hops.csv"
    flags = ["--export", hops, "--set", "table=hops", "--events", "begin"]
    assert "out of journeys" in whylate("consume", mixed, *flags, status=2).stderr
    assert not hops.exists()
