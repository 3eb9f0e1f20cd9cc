"""The recipes of docs/probes-guide.md, taken from that page, do what it says."""

import re
import shlex
import subprocess
import sys
import time
from operator import itemgetter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def recipe(title, language):
    page = (ROOT / "docs/probes-guide.md").read_text().partition(f"\n### {title}\n")[2]
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


@pytest.fixture
def record(whylate, build, tmp_path):
    def run(title):
        (tmp_path / "program.c").write_text(recipe(title, "c"))
        library = [f"-I{ROOT}/include", build / "lib/libwhylate.a"]
        compiler = ["cc", "-g", "-pthread", "-Wall", "-Werror", "program.c", *library]
        subprocess.run([*compiler, "-o", "program"], cwd=tmp_path, check=True)
        whylate("record", "-o", "run", "--", "./program", cwd=tmp_path)
        summary = whylate.json("summary", tmp_path / "run")
        assert summary["complete"] == summary["messages"] >= 300
        return summary

    return run


def verdict_of(whylate, tmp_path, *flags):
    return whylate.json("explain", tmp_path / "run", *flags)["messages"][0]["verdict"]


def test_an_event_loop(whylate, record, tmp_path):
    record("An event loop")
    verdict = verdict_of(whylate, tmp_path)
    assert (verdict["from"], verdict["to"], verdict["cause"]) == ("post", "dispatch", "queued")
    assert verdict["root"]["on"] == "expire sessions"


def test_a_worker_pool(whylate, record, tmp_path):
    record("A worker pool")
    # Usually 101 and 102 wait for the lock. On a loaded host the other workers may still have
    # earlier jobs, and then 101 waits in the pipe.
    messages = whylate.json("explain", tmp_path / "run", "--worst", 300)["messages"]
    verdicts = [each["verdict"] for each in messages if each["id"] != "100"]
    verdict = max(
        (each for each in verdicts if each["from"] == "take"), key=itemgetter("excess_ns")
    )
    assert verdict["excess_ns"] > 100_000_000
    assert "cache_lock" in [step["on"] for step in verdict["chain"]]
    assert (verdict["root"]["role"], verdict["root"]["id"]) == ("worker", "100")


def test_batches(whylate, record, tmp_path):
    incident = record("Batches")["incidents"][0]
    assert (incident["late"], incident["origin"]["from"]) == (8, "flush")
    for id in (97, 104):
        assert verdict_of(whylate, tmp_path, "--id", id)["to"] == "flushed"


# It serves the socket that it is given, if that is meant for it, and says when it is ready.
SERVICE = """
import os, signal, socket, sys, time
assert (os.environ["LISTEN_PID"], os.environ["LISTEN_FDS"]) == (str(os.getpid()), "1")
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
with socket.socket(fileno=3).accept()[0] as client:
    while request := client.recv(64):
        time.sleep(0.3 if request == b"slow" else 0)
        client.sendall(b"done")
while True:
    time.sleep(0.1)
"""


def test_a_service_under_systemd(whylate, served, tmp_path):
    """systemd's own tools check the unit, and start its command with a socket as it would."""
    (tmp_path / "server").write_text(f"#!{sys.executable}{SERVICE}")
    (tmp_path / "server").chmod(0o755)
    unit = recipe("A service under systemd", "ini").replace("/usr/bin/whylate", str(whylate.path))
    unit = unit.replace("/usr/bin/server", str(tmp_path / "server"))
    (tmp_path / "server.service").write_text(unit)
    verify = ["systemd-analyze", "verify", "--man=no", tmp_path / "server.service"]
    checked = subprocess.run(verify, capture_output=True, text=True, check=True)
    assert "server.service" not in checked.stderr
    command = re.search("ExecStart=(.*)", unit)[1].replace("${STATE_DIRECTORY}", str(tmp_path))
    activate = ["systemd-socket-activate", "--listen", f"127.0.0.1:{served.port}"]
    with served.started(*activate, *shlex.split(command)), served.connect() as client:
        client.sendall(b"start")
        client.recv(64)
        for request in [b"quick"] * 30 + [b"slow"]:
            time.sleep(0.1)  # past the warm-up, and the end of an incident that the start made
            client.sendall(request)
            assert client.recv(64) == b"done"
    assert served.process.returncode == 7
    served.capture = max((tmp_path / "incidents").glob("incident-*"))
    assert served.message_of(4)["verdict"]["root"]["call"] == "clock_nanosleep"
