"""Debian's own Redis, memcached and nginx, as they are."""

import os
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

CLIENTS = 4


def installed(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def take_until(client, end):
    reply = b""
    while not reply.endswith(end):
        more = client.recv(1 << 20)
        assert more, reply[:200]
        reply += more
    return reply


def in_parallel(job):
    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(job, range(CLIENTS)))


def command(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def ask(client, *words):
    client.sendall(command(*words))
    return take_until(client, b"\r\n")


def redis(served, *flags):
    settings = ["--bind", "127.0.0.1", "--port", served.port, "--save", ""]
    return served.running(
        installed("redis-server"), *settings, "--enable-debug-command", "local", *flags
    )


def test_keys_is_traced_to_its_command_and_those_behind_it_are_its_incident(served):
    keys = (b"KEYS", b"*no key is like this one*")
    barrier = threading.Barrier(CLIENTS + 1)

    def get(_):
        with served.connect() as client:
            for count in range(2500):
                if count == 1000:
                    barrier.wait()
                    barrier.wait()
                ask(client, b"GET", b"absent")
        return 2500

    with redis(served), served.connect() as admin, ThreadPoolExecutor(1) as pool:
        ask(admin, b"DEBUG", b"POPULATE", b"1000000")
        sent = pool.submit(in_parallel, get)
        barrier.wait()
        admin.sendall(command(*keys))
        time.sleep(0.005)
        barrier.wait()
        assert take_until(admin, b"\r\n") == b"*0\r\n"
        assert sent.result() == 10_000
    summary = served.summary()
    assert (summary["messages"], summary["complete"], served.doubts()) == (10_002, 10_002, {})
    message = served.message_of(len(command(*keys)))
    assert "keysCommand" in message["verdict"]["root"]["stack"]
    [incident] = [each for each in summary["incidents"] if each["origin"]["id"] == message["id"]]
    assert "keysCommand" in incident["root"]["stack"] and incident["late"] >= 1 + CLIENTS
    [hop] = [hop for hop in message["hops"] if hop["from"] == "read"]
    read_ns = message["start_ns"] + message["hops"][0]["ns"]
    waited = [
        row for row in served.records("arrive") if 0 < row["time_ns"] - read_ns < hop["ns"] / 2
    ]
    for row in waited:
        verdict = served.message(row["id"])["verdict"]
        assert (verdict["to"], verdict["cause"], verdict["behind"]) == (
            "read",
            "queued",
            message["id"],
        )


def test_bgsave_is_traced_to_its_fork(served):
    """A fork takes a few milliseconds, in which a loaded host may not let the collector look."""
    with redis(served, "--rdb-key-save-delay", "60000000"), served.connect() as client:
        ask(client, b"SETRANGE", b"large", b"400000000", b"x")
        for _ in range(8):
            for _ in range(20):
                ask(client, b"GET", b"absent")
            assert ask(client, b"BGSAVE").startswith(b"+Background")
            os.kill(served.descendants()[1], signal.SIGUSR1)  # as Redis itself ends a save
            while b"rdb_bgsave_in_progress:1" in ask(client, b"INFO", b"persistence"):
                time.sleep(0.02)
    saves = [
        row for row in served.records("read") if row["request_bytes"] == len(command(b"BGSAVE"))
    ]
    roots = [served.message(row["id"])["verdict"]["root"] for row in saves]
    named = [root for root in roots if root["function"]]
    assert named and all(root["function"] == "redisFork" for root in named)
    assert all("bgsaveCommand" in root["stack"] for root in named)


def test_appendfsync_always_is_traced_to_the_sync_of_its_file(served, tmp_path):
    if "tmpfs" in os.popen(f"stat -f -c %T {tmp_path}").read():
        pytest.skip("a sync takes no time in a tmpfs")
    with (
        redis(served, "--appendonly", "yes", "--appendfsync", "always"),
        served.connect() as client,
    ):
        for count in range(400):
            ask(client, b"SET", b"k", bytes(1_000_000)) if count % 10 == 9 else ask(
                client, b"GET", b"absent"
            )
    roots = [each["root"] for each in served.summary()["roots"]]
    [sync, *_] = [root for root in roots if root["cause"] == "blocked" and root["call"]]
    assert (sync["call"], sync["function"]) == ("fdatasync", "flushAppendOnlyFile")
    assert sync["on"].endswith(".incr.aof")


def test_a_redis_pipeline_is_flagged(served):
    with redis(served), served.connect() as client:
        ask(client, b"PING")
        client.sendall(command(b"PING") * 15 + command(b"ECHO", b"last"))
        take_until(client, b"last\r\n")
        ask(client, b"PING")
    assert served.doubts() == {"pipelined": 1}


def test_a_blocked_command_that_is_abandoned_is_dropped_and_quit_is_not(served):
    pop = command(b"BLPOP", b"empty", b"0")
    with redis(served):
        for request in (pop, command(b"QUIT")):
            with served.connect() as client:
                client.sendall(request)
                client.shutdown(socket.SHUT_WR)
                assert client.recv(64) == (b"" if request == pop else b"+OK\r\n")
    assert served.message_of(len(pop))["drop_reason"] == "abandoned"
    assert (served.summary()["complete"], served.summary()["dropped"]) == (1, 1)


def test_inline_commands_are_one_message_each_and_an_empty_line_is_none(served):
    with redis(served), served.connect() as client:
        ask(client, b"PING")
        for line in (b"\r\n", b"SET k v EX 100\r\n", b"PING\r\n", b"PING\r\n"):
            client.sendall(line)
            take_until(client, b"\r\n") if line.strip() else served.wait_until_idle()
    assert [row["request_bytes"] for row in served.records("read")] == [14, 16, 6, 6]
    assert not served.doubts()


def test_a_request_that_wants_no_reply_ends_when_it_is_read(served):
    settings = ["-l", "127.0.0.1", "-p", served.port, "-U", 0, "-u", "nobody"]
    store = b"set k 0 0 50000 noreply\r\n" + bytes(50000) + b"\r\n"
    with served.running(installed("memcached"), *settings), served.connect() as client:
        for request in (b"get j\r\n", store, b"get j\r\n", b"delete k noreply\r\n"):
            client.sendall(request)
            if request.startswith(b"get"):
                take_until(client, b"END\r\n")
            served.wait_until_idle()
    sizes = [(row["request_bytes"], row["reply_bytes"]) for row in served.records("reply")]
    assert sizes == [(7, 5), (len(store), 0), (7, 5), (18, 0)]
    assert (served.summary()["complete"], served.doubts(), served.records("close")) == (4, {}, [])


def test_memcached_has_as_many_messages_as_its_clients_sent(served):
    def converse(number):
        with served.connect() as client:
            for count in range(250):
                value = b"v" * (300_000 if count % 50 == 0 else count)
                client.sendall(b"set k%d 0 0 %d\r\n%s\r\n" % (number, len(value), value))
                take_until(client, b"STORED\r\n")
                client.sendall(b"get k%d\r\n" % number)
                take_until(client, b"END\r\n")
        return 500

    # As root, it becomes that user before it listens or starts a thread.
    settings = ["-l", "127.0.0.1", "-p", served.port, "-U", 0, "-t", 4, "-u", "nobody"]
    with served.running(installed("memcached"), *settings):
        sent = in_parallel(converse)
    summary = served.summary()
    assert (summary["messages"], summary["complete"], served.doubts()) == (sent, sent, {})
    assert served.said.count("whylate:") == 1


NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; sendfile on;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location /file {{ alias {file}; }}
        location /text {{ return 200 "the end"; }}
        location /proxy {{ proxy_pass http://127.0.0.1:{backend}; }}
    }}
}}
"""


def test_nginx_has_as_many_messages_as_its_clients_sent(served, tmp_path):
    file = os.path.realpath(installed("nginx"))  # its workers' user may read that
    with open(file, "rb") as content:
        ends = {b"/file": content.read()[-4000:], b"/text": b"the end", b"/proxy": b"from behind"}

    def serve_behind():
        for _ in range(CLIENTS * 10):
            with behind.accept()[0] as client:
                take_until(client, b"\r\n\r\n")
                client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 11\r\n\r\nfrom behind")

    def converse(_):
        for _ in range(10):
            with served.connect() as client:
                for path in [*ends, *[b"/text"] * 20]:
                    client.sendall(b"GET %s HTTP/1.1\r\nHost: here\r\n\r\n" % path)
                    take_until(client, ends[path])
                # It answers before the body has come.
                client.sendall(b"POST /text HTTP/1.1\r\nHost: here\r\nContent-Length: 4\r\n\r\n")
                take_until(client, b"the end")
                client.sendall(b"body")
        return 10 * 24

    with socket.create_server(("127.0.0.1", 0)) as behind:
        threading.Thread(target=serve_behind, daemon=True).start()
        backend = behind.getsockname()[1]
        (tmp_path / "conf").write_text(NGINX.format(port=served.port, file=file, backend=backend))
        with served.running(installed("nginx"), "-p", tmp_path, "-c", "conf", "-e", "stderr"):
            sent = in_parallel(converse)
    summary = served.summary()
    assert (summary["messages"], summary["complete"], served.doubts()) == (sent, sent, {})
    assert {row["server"] for row in served.records("return")} == {f"127.0.0.1:{backend}"}
    assert served.said.count("whylate:") == 1


def test_http_is_followed_through_chunks_and_long_heads(served, tmp_path):
    get = b"GET /text HTTP/1.1\r\nHost: here\r\n\r\n"
    chunked = b"POST /text HTTP/1.1\r\nHost: here\r\nTransfer-Encoding: chunked\r\n\r\n"
    chunks = b"3\r\nabc\r\n0\r\n\r\n"
    long_head = get.replace(b"/text", b"/text?" + b"q" * 3000)
    (tmp_path / "conf").write_text(NGINX.format(port=served.port, file="/", backend=1))
    with served.running(installed("nginx"), "-p", tmp_path, "-c", "conf", "-e", "stderr"):
        with served.connect() as client:
            for piece in (chunked, chunks, get, b"\r\n", long_head):
                client.sendall(piece)
                if b"HTTP" in piece:
                    take_until(client, b"the end")
                served.wait_until_idle()
        for first in (chunked + chunks, long_head):
            with served.connect() as client:
                client.sendall(first + get.replace(b"1.1", b"1.0"))
                while client.recv(1 << 16):
                    pass
    assert (served.summary()["messages"], served.doubts()) == (3 + 2, {"pipelined": 2})
    assert {row["process"] for row in served.records("read")} == {"nginx"}
