"""Each test has shared memory of its own, and a Rig that records a scenario and reads it back."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from record import stored_format


class Rig:
    def __init__(self, whylate, scenario, capture, shared):
        self.whylate, self.scenario = whylate, scenario
        self.capture, self.shared = capture, shared

    def record(self, *arguments, flags=(), **options):
        """With a collector."""
        command = ["record", "-f", "-o", self.capture, *flags, "--", self.scenario.path]
        return self.whylate(*command, *arguments, **options)

    def fly(self, *arguments, env=None, **options):
        """As a flight recorder."""
        return self.scenario(*arguments, env={"WHYLATE_DIR": self.capture} | (env or {}), **options)

    def info(self):
        return self.whylate.json("info", self.capture)

    def rows(self):
        text = self.whylate("export", self.capture, "--format", "jsonl", "-o", "-").stdout
        return [json.loads(line) for line in text.splitlines()]

    def streams(self):
        """The second reader's streams, once the command has agreed with it on every record."""
        rows, info = self.rows(), self.info()
        streams = stored_format.streams(self.capture)
        assert sorted((s.role, len(s.records), s.lost) for s in streams) == sorted(
            (s["role"], s["records"], s["lost"]) for s in info["streams"]
        )
        records = sorted(
            ((r.time_ns, s.role, r.ordinal, r.event, r.id), r.fields)
            for s in streams
            for r in s.records
        )
        columns = ("time_ns", "role", "ordinal", "event", "id")
        by_key = {tuple(row[name] for name in columns): row for row in rows}
        assert [key for key, _ in records] == sorted(by_key) and len(rows) == len(records)
        for key, fields in records:
            assert fields.items() <= by_key[key].items()
            assert "check" not in fields or fields["check"] == key[-1] * 2654435761 % 1000003
        return streams

    def left_in_shared_memory(self):
        return sorted(self.shared.iterdir())


@pytest.fixture
def rig(whylate, program, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("WHYLATE_DIR", "WHYLATE_RING", "WHYLATE_WHEN", "WHYLATE_CLOCK")):
            monkeypatch.delenv(name)
    shared = Path(tempfile.mkdtemp(prefix="test-rings-", dir="/dev/shm"))
    monkeypatch.setenv("WHYLATE_SHM_DIR", str(shared))
    yield Rig(whylate, program("tests/scenario"), tmp_path / "run", shared)
    shutil.rmtree(shared)


@pytest.fixture
def contained(rig):
    """Runs a shell script in namespaces of its own, where it may mount. It has $WHYLATE, $SCENARIO
    and $RUN."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    trial = [
        *unshare,
        "--pid",
        "--fork",
        "--mount-proc",
        "mount",
        "-t",
        "tmpfs",
        "none",
        rig.shared,
    ]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this user may not make namespaces and mount a tmpfs in them")

    def run(script):
        names = {"WHYLATE": rig.whylate.path, "SCENARIO": rig.scenario.path, "RUN": rig.capture}
        result = subprocess.run(
            [*unshare, "sh", "-ec", script],
            env=os.environ | {name: str(path) for name, path in names.items()},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
        return result

    return run


@pytest.fixture(params=["fly", "record"])
def run(request, rig):
    """Records a scenario, once without a collector and once with one."""
    return getattr(rig, request.param)
