"""A program sees no difference under --sockets, and each of its requests is one message."""

import subprocess
import sys
from pathlib import Path

import pytest

FAMILIES = pytest.mark.parametrize("family", ["tcp", "unix"])


@pytest.fixture
def compare(whylate, program, tmp_path):
    """Runs a part of calls.c with and without. Gives the requests that it sent, and the summary."""

    def run(family, part):
        calls = program("tests/socket-calls")
        plain = calls(family, part).stdout
        recorded = whylate(
            "record", "--sockets", "-o", tmp_path / "run", "--", calls.path, family, part
        )
        assert recorded.stdout == plain
        return int(plain.split()[-1]), recorded.stderr

    return run


def doubts_of(summary):
    return {doubt["name"] for doubt in summary["doubts"]} - {"arrival_unknown", "lost_switches"}


@pytest.mark.sanitized
@FAMILIES
@pytest.mark.parametrize(
    "part",
    ["every_way", "edges", "descriptors", "interruptions", "children", "passing", "farewells"],
)
def test_calls_return_the_same_and_each_request_is_a_message(
    whylate, compare, tmp_path, family, part
):
    sent, _ = compare(family, part)
    summary = whylate.json("summary", tmp_path / "run")
    assert sent and (summary["messages"], summary["complete"]) == (sent, sent)
    assert doubts_of(summary) <= ({"framing_unknown"} if part == "every_way" else set())  # splice


@FAMILIES
def test_a_call_with_a_wild_pointer_fails_as_it_would_have(whylate, compare, tmp_path, family):
    sent, _ = compare(family, "wild_pointers")
    assert whylate.json("summary", tmp_path / "run")["complete"] == sent == 11


@pytest.mark.sanitized
def test_a_signal_handler_may_serve_in_the_middle_of_a_call(whylate, compare, tmp_path):
    sent, _ = compare("tcp", "storm")
    lines = whylate("print", tmp_path / "run", "-e", "reply", "--line", "{reply_bytes}").stdout
    assert lines.split().count("6") == sent


@pytest.mark.parametrize(
    ("part", "word"),
    [
        ("confinement", "seccomp"),
        ("bare_calls", "io_uring"),
        ("bare_message", "bare system call"),
        ("streams", "stdio"),
    ],
)
def test_what_cannot_be_seen_is_told(whylate, compare, tmp_path, part, word):
    _, said = compare("tcp", part)
    assert "requests or replies are missing" in said and word in said
    if part != "streams":
        assert doubts_of(whylate.json("summary", tmp_path / "run")) == {"unseen_traffic"}
        whylate("check", tmp_path / "run", "-b", "max=10s", status=1)
        (tmp_path / "other.csv").write_text("id,start_ns,end_ns\n1,10,20\n")
        merged = whylate.json("summary", tmp_path / "other.csv", tmp_path / "run")
        assert "unseen_traffic" in doubts_of(merged)


def test_a_warning_goes_to_whylates_standard_error_and_never_to_a_client(compare):
    _, said = compare("tcp", "troubles")
    assert said.count("Too many open files") == 1 and "shm-size" not in said


def compile_c(tmp_path, name, source, *flags):
    (tmp_path / f"{name}.c").write_text(source)
    subprocess.run(["cc", f"{name}.c", "-o", name, *map(str, flags)], cwd=tmp_path, check=True)
    return tmp_path / name


@pytest.mark.parametrize("command", ["record", "watch"])
def test_a_static_or_go_program_is_refused_with_the_reason(whylate, tmp_path, command):
    main = "int main(void) { return 0; }"
    static = compile_c(tmp_path, "static", main, "-static")
    go = compile_c(tmp_path, "go", f'__attribute__((section(".go.buildinfo"))) int x = 1; {main}')
    for path, reason in ((static, "linked statically"), (go, "is a Go program")):
        start = [command, "--sockets", "-o", tmp_path / f"{path.name}-run", "--"]
        assert reason in whylate(*start, path, status=2).stderr
        assert reason in whylate(*start, "env", path).stderr


def test_no_listener_and_no_client_are_different_answers(whylate, tmp_path):
    start = ["record", "--sockets", "--force", "-o", tmp_path / "run", "--"]
    assert "was seen to listen" in whylate(*start, "true").stderr
    assert not list((tmp_path / "run").glob("process-*"))
    listen = "import socket; socket.create_server(('127.0.0.1', 0))"
    said = whylate(*start, sys.executable, "-c", listen).stderr
    assert "no client sent one" in said and "io_uring" in said


COUNTING = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
ssize_t read(int fd, void *buf, size_t n)
{
    ssize_t count = ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, buf, n);
    return count == 4 && *(char *)buf == 'a' && write(2, "seen\\n", 5) < 0 ? -1 : count;
}
"""


def test_a_library_that_is_preloaded_already_sees_the_same_calls(whylate, program, tmp_path):
    library = compile_c(tmp_path, "counting", COUNTING, "-shared", "-fPIC")
    calls = program("tests/socket-calls")
    env = {"LD_PRELOAD": library}
    seen = calls("tcp", "descriptors", env=env).stderr.count("seen")
    start = ["record", "--sockets", "-o", tmp_path / "run", "--", calls.path]
    recorded = whylate(*start, "tcp", "descriptors", env=env)
    assert seen and recorded.stderr.count("seen") == seen
    assert whylate.json("summary", tmp_path / "run")["complete"] == int(recorded.stdout.split()[-1])


@pytest.mark.parametrize(
    "flags", [["-fsanitize=address"], ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]]
)
def test_a_sanitized_or_fortified_build_is_recorded(whylate, tmp_path, flags):
    source = Path(__file__).with_name("calls.c").read_text()
    calls = compile_c(tmp_path, "calls", source, "-D_GNU_SOURCE", "-w", *flags)
    sent = whylate("record", "--sockets", "-o", tmp_path / "run", "--", calls, "tcp", "descriptors")
    assert whylate.json("summary", tmp_path / "run")["complete"] == int(sent.stdout.split()[-1])


def test_it_works_from_a_path_with_a_space(build, program, whylate, tmp_path):
    for name in ("bin/whylate", "lib/whylate/libwhylate-sockets.so"):
        (tmp_path / "my tools" / name).parent.mkdir(parents=True)
        subprocess.run(["cp", build / name, tmp_path / "my tools" / name], check=True)
    start = [
        "record",
        "--sockets",
        "-f",
        "-o",
        tmp_path / "run",
        "--",
        build / "tests/socket-calls",
    ]
    moved = program(tmp_path / "my tools/bin/whylate")
    moved(*start, "tcp", "passing")
    assert whylate.json("summary", tmp_path / "run")["complete"] == 1
    (tmp_path / "my tools/lib/whylate/libwhylate-sockets.so").unlink()
    assert "install all of whylate" in moved(*start, status=2).stderr
