"""Starting a server under whylate, and talking to it."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def of_each_thread(pid, name):
    for path in Path(f"/proc/{pid}/task").glob(f"*/{name}"):
        with contextlib.suppress(OSError):
            yield path.read_text()


def descendants(pid):
    children = [int(child) for text in of_each_thread(pid, "children") for child in text.split()]
    return children + [each for child in children for each in descendants(child)]


def is_busy(pid):
    return any(text.rpartition(")")[2].split()[0] in "RD" for text in of_each_thread(pid, "stat"))


class Served:
    """A server that runs under whylate, and afterwards its capture."""

    def __init__(self, whylate, directory):
        self.whylate, self.directory = whylate, directory
        self.capture = directory / "run"
        self.port = free_port()
        self.said = ""

    def running(self, *command, start=("record",), **options):
        flags = ["--sockets", "-o", self.capture]
        return self.started(self.whylate.path, *start, *flags, "--", *command, **options)

    @contextlib.contextmanager
    def started(self, *words, **options):
        with open(self.directory / "said", "w+") as said:
            self.process = subprocess.Popen(
                list(map(str, words)),
                cwd=self.directory,
                stdout=subprocess.DEVNULL,
                stderr=said,
                start_new_session=True,
                **options,
            )
            try:
                yield self
                self.wait_until_idle()
                self.process.terminate()
                self.process.wait(60)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()
                said.seek(0)
                self.said = said.read()
                print(self.said)

    def descendants(self):
        return descendants(self.process.pid)

    def wait_until_idle(self):
        """A client has its reply a moment before the server has stamped that."""
        deadline = time.monotonic() + 10
        while any(map(is_busy, self.descendants())) and time.monotonic() < deadline:
            time.sleep(0.005)

    def connect(self, path=None):
        deadline = time.monotonic() + 60
        while True:
            client = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
            client.settimeout(60)
            try:
                client.connect(str(path) if path else ("127.0.0.1", self.port))
            except (ConnectionRefusedError, FileNotFoundError):
                client.close()
                assert self.process.poll() is None and time.monotonic() < deadline
                time.sleep(0.01)
                continue
            if not path:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return client

    def summary(self, *flags):
        return self.whylate.json("summary", self.capture, *flags)

    def doubts(self):
        doubts = self.summary()["doubts"]
        return {each["name"]: each["count"] for each in doubts if each["name"] != "lost_switches"}

    def records(self, stage):
        lines = self.whylate("export", self.capture, "--format", "jsonl", "-o", "-").stdout
        return [json.loads(line) for line in lines.splitlines() if f'"event":"{stage}"' in line]

    def message(self, id):
        [message] = self.whylate.json("explain", self.capture, "--id", id)["messages"]
        return message

    def message_of(self, request_bytes):
        """Tests tell a request by a length that no other has."""
        [id] = {row["id"] for row in self.records("read") if row["request_bytes"] == request_bytes}
        return self.message(id)


@pytest.fixture
def served(whylate, tmp_path):
    return Served(whylate, tmp_path)
