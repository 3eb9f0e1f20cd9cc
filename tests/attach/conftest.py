"""Programs without probes, built afresh so that no other process has their files mapped."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def may_probe(findings, cannot):
    if "can be used" not in findings["calls"]["finding"]:
        cannot(findings["calls"]["finding"])


@pytest.fixture(scope="session")
def build_scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    for name, function in (("liblinked.so", "in_library"), ("plugin.so", "in_plugin")):
        flags = ["-O2", "-g", "-shared", "-fPIC", f"-DLIBRARY_FUNCTION={function}"]
        subprocess.run(["gcc", *flags, HERE / "plugin.c", "-o", folder / name], check=True)

    def build(name, compiler, *flags):
        if not (folder / name).exists():
            links = ["-pthread", f"-L{folder}", "-llinked", f"-Wl,-rpath,{folder}"]
            command = [compiler, *flags, HERE / "scenes.c", *links, "-o", folder / name]
            subprocess.run(command, check=True)
        return folder / name

    return build


@pytest.fixture(scope="session")
def scenes(build_scenes):
    return build_scenes("scenes", "gcc", "-O2", "-g")


@pytest.fixture(scope="session")
def stamps(build, tmp_path_factory):
    program = tmp_path_factory.mktemp("stamps") / "stamps"
    flags = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{HERE}/../../include"]
    library = build / "lib/libwhylate.a"
    subprocess.run(["cc", *flags, HERE / "stamps.c", library, "-o", program], check=True)
    return program


class Capture:
    def __init__(self, whylate, path):
        self.whylate, self.path = whylate, path

    def records(self):
        """(time in ns, thread, stage, id) of each."""
        rows = [line.split() for line in self.whylate("print", self.path).stdout.splitlines()]
        return [
            (int(time.replace(".", "")), thread, stage, int(number[3:]))
            for time, thread, stage, number in (row[:4] for row in rows if len(row) > 3)
            if number.startswith("id=")
        ]

    def calls(self):
        """For each function, the last stage and the duration of each of its calls in turn."""
        begun, calls = {}, {}
        for time_ns, _, stage, number in self.records():
            if number in begun:
                name, start_ns, index = begun.pop(number)
                calls[name][index] = (stage.removeprefix(name + "."), time_ns - start_ns)
            else:
                begun[number] = stage, time_ns, len(calls.setdefault(stage, []))
                calls[stage].append((None, None))
        return calls

    def worst(self, *flags):
        return self.whylate.json("explain", self.path, *flags)["messages"][0]

    def passes(self):
        command = [self.whylate.path, "check", self.path, "-b", "max=10s", "--json"]
        return json.loads(subprocess.run(command, capture_output=True).stdout)["passed"]


@pytest.fixture
def capture(whylate, tmp_path):
    return Capture(whylate, tmp_path / "run")


@pytest.fixture
def record(whylate, capture, may_probe):
    """record(flags, *command) makes `capture`, and keeps what whylate and the program printed."""

    def run(flags, *command, **options):
        result = whylate("record", "-f", "-o", capture.path, *flags.split(), *command, **options)
        capture.said, capture.printed = result.stderr, result.stdout
        return capture

    return run


@pytest.fixture
def start():
    """Starts a process with pipes, and ends it after the test."""
    started = []

    def run(*command, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(list(map(str, command)), text=True, **pipes, **options)
        started.append(process)
        return process

    yield run
    for process in reversed(started):
        process.send_signal(signal.SIGKILL)
        process.wait()
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.close()
