"""Text, filters, plug-ins, and one pass against several, offline and live."""

import fnmatch
import operator
import os
import pty
import random
import shlex
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from consume.producer_scripts import Producer, Script, cache_script

pytestmark = pytest.mark.sanitized

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/cache-model"


@pytest.fixture(scope="module")
def run(build, tmp_path_factory):
    script = cache_script(2000)
    return script.record(build, tmp_path_factory.mktemp("consumers") / "run"), script.records


def test_each_line_holds_its_whole_record(whylate, run):
    capture, records = run
    lines = whylate("print", capture).stdout.splitlines()
    for line, record in zip(lines, records, strict=True):
        seconds, stream, event, *pairs = shlex.split(line)
        found = {"time_ns": seconds.replace(".", "").lstrip("0"), "stream": stream, "event": event}
        found.update(pair.split("=", 1) for pair in pairs)
        assert found.pop("ticks") == found["time_ns"]
        assert found == {name: str(value) for name, value in record.items()}


def test_templates_limits_and_hostile_text(whylate, build, tmp_path):
    script = Script()
    event = script.event("say", "what:text", "at:u64")
    stream = script.stream("a role")
    for time_ns in (1_500_000_000, 1_500_000_001):
        script.write(stream, time_ns, event, 7, '\x1b[2J"é\r', 255)
    capture = script.record(build, tmp_path / "run")
    assert (
        whylate("print", capture, "-n", 1).stdout
        == '1.500000000 "a role" say id=7 ticks=1500000000 what="\\x1b[2J\\"é\\x0d" at=255\n'
    )
    result = whylate("print", capture, "-n", 1, "--line", "{{{stream}}} {id} 0x{at:x} {nil}%s")
    assert result.stdout == "{a role} 7 0xff -%s\n"
    assert 'no chosen event has the field "nil"' in result.stderr
    assert "{field:x}" in whylate("print", capture, "--line", "{at", status=2).stderr
    assert "no record matched" in whylate("print", capture, "--where", "at < 9").stderr


OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def random_condition(chance, misses):
    name = chance.choice(["address", "latency", "slack", "load", "kind", "who", "id", "time_ns"])
    value = chance.choice(misses)[name]
    sign = chance.choice(["==", "!="] if name == "kind" else list(OPERATORS))
    text = f"{name} {sign} {value!r}" if chance.random() < 0.5 else f"{name}{sign}{value!r}"
    return text, lambda record: name in record and OPERATORS[sign](record[name], value)


def test_random_subscriptions_take_what_python_takes(whylate, run, tmp_path):
    capture, records = run
    chance = random.Random(3)
    misses = [record for record in records if record["event"] == "l1.miss"]
    flags, expected = [], []
    for index in range(150):
        groups = [
            [random_condition(chance, misses) for _ in range(chance.randint(1, 3))]
            for _ in range(chance.randint(1, 3))
        ]
        where = " or ".join(" and ".join(text for text, _ in group) for group in groups)
        events, glob = chance.choice([("*", "*"), ("l?.m*s", "*miss"), ("!*s", "*hit")])
        streams = chance.choice(["*", "cpu0.*", "*1.l1"])
        flags += ["--text", tmp_path / str(index), "-e", events, "--streams", streams]
        flags += ["--where", where]
        expected.append(
            [
                record["id"]
                for record in records
                if any(all(holds(record) for _, holds in group) for group in groups)
                and fnmatch.fnmatch(record["event"], glob)
                and fnmatch.fnmatch(record["stream"], streams)
            ]
        )
    whylate("consume", capture, "--line", "{id}", *flags)
    assert sum(0 < len(ids) < len(records) for ids in expected) > 100
    for index, ids in enumerate(expected):
        assert list(map(int, (tmp_path / str(index)).read_text().split())) == ids


def five_consumers(build, folder):
    folder.mkdir()
    return [
        ["--stats", folder / "stats.json", "--period", "5us", "--reset"],
        ["--text", folder / "writes.txt", "--where", "kind == write"],
        ["--export", folder / "misses.csv", "--events", "l1.miss"],
        ["--export", folder / "all.parquet"],
        ["--plugin", build / "examples/busiest_set.so"],
    ]


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_five_in_one_pass_give_what_each_gives_alone(whylate, build, run, tmp_path):
    capture, records = run
    together = whylate("consume", capture, *sum(five_consumers(build, tmp_path / "one"), []))
    alone = [whylate("consume", capture, *own) for own in five_consumers(build, tmp_path / "each")]
    assert len(files_in(tmp_path / "one")) == 4
    assert files_in(tmp_path / "one") == files_in(tmp_path / "each")
    sets = Counter(r["address"] // 64 % 64 for r in records if r["event"] == "l1.miss")
    busiest = max(sorted(sets), key=sets.get)
    expected = f"set {busiest} missed {sets[busiest]} times; 0 records were lost\n"
    assert together.stdout == alone[-1].stdout == expected


def start(whylate, *arguments):
    return subprocess.Popen([whylate.path, *map(str, arguments)], stdout=subprocess.PIPE, text=True)


def test_live_from_another_process_equals_offline(whylate, build, tmp_path):
    script = cache_script(4000, seed=2)
    later, script.lines = script.lines[1000:], script.lines[:1000]
    capture = tmp_path / "run"
    with Producer(build, capture) as producer:
        producer.run(script)
        flags = sum(five_consumers(build, tmp_path / "live"), [])
        live = start(whylate, "consume", capture, "-f", *flags, "--text", "-", "--limit", 1)
        # The first line proves that it reads while the producer runs.
        for stream in (0, 1):
            script.say("advance", stream, script.records[990]["time_ns"])
        producer.run(script)
        assert " id=0 " in live.stdout.readline()
        script.lines = later
        producer.run(script)
    printed, _ = live.communicate(timeout=60)
    offline = whylate("consume", capture, *sum(five_consumers(build, tmp_path / "offline"), []))
    assert (live.returncode, printed) == (0, offline.stdout)
    assert files_in(tmp_path / "live") == files_in(tmp_path / "offline")


def test_an_interrupt_ends_following_with_whole_files(whylate, build, tmp_path):
    script = Script()
    script.stamp(script.event("tick"), 1)
    capture = tmp_path / "run"
    with Producer(build, capture) as producer:
        producer.run(script)
        live = start(
            whylate, "consume", capture, "-f", "--stats", tmp_path / "s.csv", "--text", "-"
        )
        assert "tick id=1" in live.stdout.readline()
        assert not (tmp_path / "s.csv").exists()
        script.stamp(0, 2)
        producer.run(script)
        live.send_signal(signal.SIGINT)
        live.communicate(timeout=60)
    assert live.returncode == 0
    assert ",tick.count,,,2," in (tmp_path / "s.csv").read_text()


def test_a_plugin_survives_additions_and_names_a_changed_type(whylate, build, tmp_path):
    def capture_with(name, *fields, values):
        script = Script()
        script.event("l2.new", kind="note")
        script.write(script.stream("l1"), 1, script.event("l1.miss", *fields), 0, *values)
        return script.record(build, tmp_path / name)

    plugin = ["--plugin", build / "examples/busiest_set.so"]
    added = capture_with("added", "core:text", "address:u64", values=["a", 64 * 5])
    assert "set 5 missed 1 times" in whylate("consume", added, *plugin).stdout

    changed = capture_with("changed", "address:text", values=["0x40"])
    result = whylate("consume", changed, *plugin, "--text", tmp_path / "kept.txt", status=2)
    assert 'busiest_set: field "address" of event l1.miss is text, but u64' in result.stderr
    assert result.stdout == "" and "l1.miss" in (tmp_path / "kept.txt").read_text()


@pytest.mark.parametrize("follow", [[], ["--follow"]])
def test_a_closed_pipe_ends_print_quietly_and_no_other_consumer(whylate, run, tmp_path, follow):
    def into_closed_pipe(*arguments):
        reading, writing = os.pipe()
        os.close(reading)
        with open(writing) as pipe:
            command = [whylate.path, *arguments, run[0], *follow]
            return subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)

    alone = into_closed_pipe("print")
    assert (alone.returncode, alone.stderr) == (-signal.SIGPIPE, "")
    several = into_closed_pipe("consume", "--text", "-", "--text", tmp_path / "all.txt")
    assert several.returncode == 2 and "its reader has gone" in several.stderr
    assert len((tmp_path / "all.txt").read_text().splitlines()) == len(run[1])


def test_plugins_find_every_public_function_in_the_command(build):
    def exported(path):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
        return {word for word in listing.split() if word.startswith("whylate_")}

    public = exported(build / "lib/libwhylate-read.so")
    assert "whylate_event_need_field" in public
    assert public - exported(build / "bin/whylate") == set()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "needs a consumer"),
        (["--plugin", "absent.so"], "absent.so: cannot open"),
        (["--text", "a", "--period", "1s"], "put it after --stats"),
        (["--text", "a", "--stats", "a"], "two consumers write to a"),
        (["--export", "a.csv", "--set", "tabel=hops"], "no setting 'tabel'"),
    ],
)
def test_misuse_is_explained_and_writes_nothing(whylate, run, tmp_path, flags, message):
    assert message in whylate("consume", run[0], *flags, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_progress_shows_on_a_terminal_and_is_erased(whylate, run, tmp_path):
    """The command writes to a pipe that is not read for a while, which makes its work long."""
    os.mkfifo(tmp_path / "pipe")
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [whylate.path, "print", run[0], "-o", tmp_path / "pipe"],
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(terminal)
    with open(tmp_path / "pipe") as pipe:
        pipe.read(1)
        time.sleep(0.7)
        pipe.read()
    assert process.wait(timeout=60) == 0
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert "reading" in shown and shown.endswith("\r\x1b[K")


def test_one_miss_of_the_cache_model_feeds_four_things(whylate, program, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    lines, cycle, open_row, misses = {}, 0, 0, []
    for row in range(96):
        for column in range(96):
            for kind, address in (
                ("read", 0x10000 + (row * 96 + column) * 8),
                ("write", 0x80000 + (column * 96 + row) * 8),
            ):
                if lines.get(address // 64 % 64) == address // 64:
                    cycle += 1
                    continue
                misses.append((cycle, kind, address))
                cycle += 20 if address // 2048 == open_row else 50
                lines[address // 64 % 64], open_row = address // 64, address // 2048
    writes = [miss for miss in misses if miss[1] == "write"]

    printed = program("examples/cache")(EXAMPLE / "cache.yaml", cwd=tmp_path).stdout
    for at, kind, address in misses[:3]:
        assert f"cycle {at}: {kind} miss at {address:#x}\n" in printed
    assert f"cycle {writes[3999][0]}: interrupt, after 4000 write misses" in printed
    assert f"cycle {cycle}: done, with {len(writes)} write misses" in printed
    table = parquet.read_table(tmp_path / "cache-misses.parquet")
    assert table["address"].to_pylist() == [address for _, _, address in misses]
    inside = (tmp_path / "cache-stats.txt").read_text()
    assert ["l1.misses::write", str(len(writes))] in [row.split()[:2] for row in inside.split("\n")]
    assert inside == whylate("stats", tmp_path / "cache-run", "-d", EXAMPLE / "cache.yaml").stdout


@pytest.mark.parametrize(
    "words", ["print -o", "stats -o", "consume --text", "consume --stats", "consume --export"]
)
def test_no_output_replaces_the_input(whylate, tmp_path, words):
    table = tmp_path / "times.csv"
    table.write_text("id,a_ns,b_ns\n1,10,20\n")
    command, flag = words.split()
    assert "would replace the input" in whylate(command, table, flag, table, status=2).stderr
    assert table.read_text() == "id,a_ns,b_ns\n1,10,20\n"


def test_a_limit_of_no_lines_is_refused(whylate, run):
    assert "from 1" in whylate("print", run[0], "-n", 0, status=2).stderr
