"""Runs every command of docs/attaching.md, and records a server that is not ours."""

import os
import re
import shutil
import signal
import socket
import time
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/attaching.md"


def test_every_command_of_the_guide(whylate, scenes, stamps, start, tmp_path, may_probe):
    shutil.copy(scenes, tmp_path / "server")
    shutil.copy(scenes.with_name("plugin.so"), tmp_path)
    running = {
        "4711": (start(scenes, "serve"), "calls\n"),
        "4712": (start(stamps, env={**os.environ, "WHYLATE_DIR": tmp_path / "own"}), "more\n"),
    }
    running["4712"][0].stdout.readline()
    commands = re.findall(r"^    \$ (?:sudo )?whylate (.*)", GUIDE.read_text(), re.M)
    assert len(commands) == GUIDE.read_text().count("$ ")
    for command in commands:
        words = command.replace("--duration 1s", "--duration 60s").split()
        process, line = next((running[word] for word in words if word in running), (None, ""))
        words = [process.pid if word in running else word for word in words]
        recorder = start(whylate.path, *words, cwd=tmp_path)
        if process:
            assert "attached" in recorder.stderr.readline()
            process.stdin.write(line)
            process.stdin.flush()
            process.stdout.readline()
            recorder.send_signal(signal.SIGINT)
        printed, said = recorder.stdout.read(), recorder.stderr.read()
        assert recorder.wait() == 0, said
        if words[0] in ("record", "watch"):
            assert re.search(r"[1-9]\d* records", said), said
        assert words[0] != "explain" or "holder held it" in printed
    running["4712"][0].communicate()
    whylate("info", tmp_path / "own")


def test_a_stripped_server_that_runs_already(whylate, start, capture, tmp_path, may_probe, cannot):
    installed = shutil.which("redis-server") or cannot("redis-server is not installed")
    flags = ["--port", 0, "--unixsocket", "socket", "--save", "", "--enable-debug-command", "yes"]
    server = start(shutil.copy(installed, tmp_path / "redis-server"), *flags, cwd=tmp_path)
    while not (tmp_path / "socket").exists():
        assert server.poll() is None
        time.sleep(0.01)
    words = ["record", "-o", capture.path, "--function", "processCommand", "-p", server.pid]
    recorder = start(whylate.path, *words)
    assert "attached" in recorder.stderr.readline()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(tmp_path / "socket"))
        for number in range(1, 501):
            client.sendall(b"DEBUG SLEEP 0.1\r\n" if number == 400 else b"PING\r\n")
            assert client.recv(100).startswith(b"+")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert whylate.json("summary", capture.path)["complete"] == 500
    assert capture.worst("--id", 400)["verdict"]["root"]["function"] == "debugCommand"
