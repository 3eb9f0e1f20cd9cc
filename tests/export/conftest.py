"""Captures made from a script, and Perfetto's real Trace Processor."""

import json
import os
import shutil
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

KINDS = ["stage", "link", "drop", "discard", "note", "cause"]
TYPES = " uifet"


class Script:
    """Records with given times, which tests/replay stamps from one thread for each role."""

    def __init__(self):
        self.events = {}
        self.lines = defaultdict(list)

    def stamp(self, role, time_ns, name, id, kind="stage", **fields):
        """A field is a pair of a type's letter and a value. Enums have the labels idle and busy."""
        shape = " ".join(f"{field} {TYPES.index(pair[0])}" for field, pair in fields.items())
        event = f"event {name} {KINDS.index(kind)} {shape}"
        words = " ".join(self.spell(*pair) for pair in fields.values())
        number = self.events.setdefault(event, len(self.events))
        self.lines[role].append((time_ns, f"stamp {number} {time_ns} {id} {words}"))

    @staticmethod
    def spell(letter, value):
        if letter == "t":
            return "x" + value.encode().hex()
        if letter == "f":
            return str(struct.unpack("<Q", struct.pack("<d", value))[0])
        return str(value % 2**64)

    def text(self):
        lines = list(self.events)
        for role, stamps in self.lines.items():
            lines += [f"thread {role}", *(line for _, line in sorted(stamps, key=lambda s: s[0]))]
        return "\n".join(lines) + "\n"


@pytest.fixture(scope="session")
def new_script():
    return Script


@pytest.fixture(scope="session")
def replay(program, tmp_path_factory):
    """Gives the script's capture, and each role's (pid, tid)."""

    def run(script, **environment):
        capture = tmp_path_factory.mktemp("replay") / "run"
        output = program("tests/replay")(
            input=script.text(), env={"WHYLATE_DIR": capture, **environment}
        ).stdout
        threads = [line.split() for line in output.splitlines()]
        return capture, {role: (int(pid), int(tid)) for role, pid, tid in threads}

    return run


class TraceProcessor:
    def __init__(self, engine):
        self.process = subprocess.Popen(
            ["node", Path(__file__).with_name("trace_processor.js"), engine],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def ask(self, **request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        assert "error" not in reply
        return [tuple(row) for row in reply["rows"]]

    def __call__(self, sql):
        return self.ask(sql=sql)

    def load(self, path):
        """Trace Processor rates most of its complaints as "info", so none may be there."""
        self.ask(trace=str(path))
        assert not self(
            "select name, value from stats where value > 0 and name not glob '*_duration_ns' "
            "and name != 'clock_sync_cache_miss'"
        )
        return self


@pytest.fixture(scope="session")
def trace_processor():
    engine = os.environ.get("WHYLATE_TRACE_PROCESSOR")
    if not engine or not shutil.which("node"):
        reason = "needs node, and Trace Processor's folder in WHYLATE_TRACE_PROCESSOR"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    processor = TraceProcessor(engine)
    yield processor
    processor.process.communicate(timeout=60)
