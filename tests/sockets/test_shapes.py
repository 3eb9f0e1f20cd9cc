"""Requests to servers of many shapes, against what their client sent and timed."""

import os
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

SERVERS = Path(__file__).with_name("servers.py")
STALL_NS = 300_000_000


def running(served, shape, *arguments, **options):
    return served.running(sys.executable, SERVERS, shape, served.port, *arguments, **options)


def take_lines(client, count=1):
    while count:
        reply = client.recv(1 << 20)
        assert reply
        count -= reply.count(b"\n")


def ask(client, request=b"ping\n"):
    """Returns the nanoseconds that it took."""
    start = time.monotonic_ns()
    client.sendall(request)
    take_lines(client)
    return time.monotonic_ns() - start


def warm_up(client, count=30):
    for _ in range(count):
        ask(client)
        time.sleep(0.001)


def slow_hop(message):
    return message["verdict"]["from"], message["verdict"]["to"]


@pytest.fixture(scope="module")
def backend():
    """A server that is not recorded. Gives its port."""

    def serve(client):
        with client:
            while request := client.recv(64):
                time.sleep(STALL_NS / 1e9 if request.startswith(b"sleep") else 0)
                client.sendall(b"done\n")

    def accept():
        while True:
            threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]


@pytest.mark.parametrize("shape", ["threads", "greeting", "forking", "pool", "loop"])
def test_each_request_is_a_message_within_its_clients_time(served, shape):
    timed = {}
    with running(served, shape):
        for length in range(10, 70, 20):
            with served.connect() as client:
                if shape == "greeting":
                    take_lines(client)
                peer = "{}:{}".format(*client.getsockname())
                for bytes_ in range(length, length + 20):
                    request = (b"sleep" if bytes_ == 60 else b"secret").ljust(bytes_ - 1) + b"\n"
                    timed[bytes_] = peer, ask(client, request)
    assert (served.summary()["complete"], served.doubts()) == (60, {})
    arrivals = {row["id"]: row["time_ns"] for row in served.records("arrive")}
    peers = {row["id"]: row["peer"] for row in served.records("read")}
    for reply in served.records("reply"):
        peer, client_ns = timed.pop(reply["request_bytes"])
        assert (peers[reply["id"]], reply["reply_bytes"]) == (peer, 5)
        assert 0 < reply["time_ns"] - arrivals[reply["id"]] < client_ns
    assert not timed
    slow = served.message_of(60)
    assert slow["total_ns"] >= STALL_NS and slow["verdict"]["root"]["call"] == "clock_nanosleep"
    assert "secret" not in served.whylate("print", served.capture).stdout


def test_a_unix_socket_names_the_clients_process_and_has_no_arrival(served, tmp_path):
    path = tmp_path / "socket"
    with served.running(sys.executable, SERVERS, "threads", path), served.connect(path) as client:
        warm_up(client)
    assert (served.summary()["complete"], served.doubts()) == (30, {"arrival_unknown": 30})
    assert {row["peer"] for row in served.records("read")} == {f"pid {os.getpid()}"}


def test_a_request_behind_a_timer_is_seen_in_its_socket_with_the_cause(served, tmp_path):
    with running(served, "loop"), served.connect() as client:
        warm_up(client)
        ask(client, b"timer\n")
        while not (tmp_path / "stalling").exists():
            time.sleep(0.001)
        client_ns = ask(client, b"the victim\n")
    victim = served.message_of(11)
    assert slow_hop(victim) == ("arrive", "read") and victim["total_ns"] > client_ns / 2
    assert victim["verdict"]["root"]["call"] == "clock_nanosleep"


def test_a_request_that_awaits_is_not_queued_behind_those_that_pass_it(served):
    with running(served, "loop"), served.connect() as waiting, served.connect() as busy:
        warm_up(busy)
        waiting.sendall(b"await this\n")
        warm_up(busy, 300)
        take_lines(waiting)
    assert served.message_of(11)["verdict"]["cause"] == "awaiting"
    assert not served.doubts()


def test_a_reply_ends_at_its_last_write_and_is_no_retry(served):
    with running(served, "threads"), served.connect() as client:
        warm_up(client)
        ask(client, b"halves\n")
        ask(client)
    message = served.message_of(7)
    assert message["total_ns"] >= STALL_NS and slow_hop(message) == ("reply", "reply")
    assert message["verdict"]["cause"] == "blocked" and not served.doubts()


def test_a_large_reply_lasts_until_its_slow_client_has_room(served):
    with running(served, "loop"), served.connect() as client:
        warm_up(client)
        client.sendall(b"large reply\n")
        client.recv(1)
        time.sleep(STALL_NS / 1e9)
        take_lines(client)
        ask(client)
    assert served.message_of(12)["total_ns"] >= STALL_NS and not served.doubts()
    assert max(row["reply_bytes"] for row in served.records("reply")) == 20_000_005


def test_an_idle_connections_timeout_is_not_more_of_the_last_reply(served):
    with running(served, "threads"), served.connect() as client:
        client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        take_lines(client, 4)
    assert [row["reply_bytes"] for row in served.records("reply")] == [27]


def test_a_request_that_is_closed_unanswered_ends_there(served):
    with running(served, "threads"), served.connect() as client:
        warm_up(client)
        client.sendall(b"give up\n")
        assert not client.recv(1)
    message = served.message_of(8)
    assert message["last_stage"] == "close" and message["total_ns"] >= STALL_NS


def test_unknown_framing_is_a_note_on_its_own_connection(served):
    with running(served, "threads"), served.connect() as lines, served.connect() as binary:
        warm_up(lines, 5)
        ask(lines, b"*1\r\n$4\r\nPING\r\n")
        for _ in range(3):
            ask(binary, b"\x01one\x01two")
    [doubt] = [each for each in served.summary()["doubts"] if each["name"] != "lost_switches"]
    assert (doubt["name"], doubt["severity"], doubt["count"]) == ("framing_unknown", "note", 3)
    assert "arrived together" in served.whylate("explain", served.capture, "--id", 7).stdout
    served.whylate("check", served.capture, "-b", "max=1min")


def test_only_a_request_whose_client_left_with_a_reply_due_is_dropped(served):
    cases = [  # the request, how many were answered before it, and whether it is abandoned
        (b"PUT /unanswered HTTP/1.1\r\n\r\n", 0, True),
        (b"*1\r\n$10\r\nunanswered\r\n", 0, True),
        (b"unanswered\n", 1, True),
        (b"one-way, unanswered\n", 0, False),
        (b"unanswered\nunanswered too\n", 0, False),
        (b"QUIT\r\n", 1, False),
        (b"give up\n", 1, False),  # a goodbye, at which the server closes
        (b"sleep, then answer\n", 1, False),
    ]
    with running(served, "threads"):
        for request, earlier, _ in cases:
            with served.connect() as client:
                warm_up(client, earlier)
                client.sendall(request)
                client.shutdown(socket.SHUT_WR)
                assert client.recv(64) == (b"done\n" if b"sleep" in request else b"")
        with served.connect() as client:
            client.sendall(b"PUT /shut HTTP/1.1\r\n\r\n")
            assert not client.recv(1)
    dropped = [row["request_bytes"] for row in served.records("abandoned")]
    assert dropped == [len(request) for request, _, is_abandoned in cases if is_abandoned]
    summary = served.summary()
    assert (summary["messages"], summary["dropped"], summary["complete"]) == (13, 3, 10)
    assert served.message_of(11)["drop_reason"] == "abandoned"


def test_a_request_whose_reply_finds_its_client_gone_is_dropped(served):
    with running(served, "threads"):
        with served.connect() as client:
            client.sendall(b"sleep\n")
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        with served.connect() as client:
            ask(client, b"sleep on\n")
            ask(client, b"sleep on\n")
    assert (served.summary()["complete"], len(served.records("abandoned"))) == (2, 1)


@pytest.mark.parametrize("is_unix", [False, True])
@pytest.mark.parametrize(
    ("shape", "pieces"),
    [
        ("loop", [b"one\ntwo\n"]),
        ("loop", [b"await\n", b"overtakes\n"]),
        ("threads", [b"sleep\n", b"waits\n"]),
    ],
)
def test_pipelined_requests_are_flagged_and_others_are_not(
    served, tmp_path, shape, pieces, is_unix
):
    path = tmp_path / "socket" if is_unix else None
    server = served.running(sys.executable, SERVERS, shape, path or served.port)
    with server, served.connect(path) as polite, served.connect(path) as hasty:
        warm_up(polite)
        for piece in pieces:
            hasty.sendall(piece)
            ask(polite)
            time.sleep(0.05)
        take_lines(hasty, 2)
    summary = served.summary()
    assert 1 <= served.doubts()["pipelined"] == summary["flagged"]["ambiguous"] <= 2
    assert summary["complete"] == summary["messages"]
    served.whylate("check", served.capture, "-b", "max=1min", status=1)


def test_a_push_is_flagged_and_can_be_left_out(served):
    with running(served, "loop"), served.connect() as subscriber, served.connect() as publisher:
        ask(subscriber, b"subscribe\n")
        time.sleep(STALL_NS / 1e9)
        ask(publisher, b"publish\n")
        take_lines(subscriber)
    assert served.doubts() == {"pushed": 1}
    first_write = served.records("reply")[0]["time_ns"] - served.records("arrive")[0]["time_ns"]
    [cut] = served.whylate.json("explain", served.capture, "--id", 1, "--to", "reply")["messages"]
    assert cut["total_ns"] == first_write


@pytest.mark.parametrize(("shape", "calls"), [("proxy", 2), ("pool", 2), ("loop", 1)])
def test_a_call_to_another_server_is_a_hop(served, backend, shape, calls):
    with running(served, shape, backend), served.connect() as client:
        warm_up(client)
        ask(client, b"sleep there\n")
    message = served.message_of(12)
    assert slow_hop(message) == ("call", "return") and message["verdict"]["cause"] != "retry"
    assert message["verdict"]["from_fields"] == {"server": f"127.0.0.1:{backend}"}
    assert sum(hop["from"] == "call" for hop in message["hops"]) == calls
    assert (served.summary()["complete"], served.doubts()) == (31, {})


def test_no_call_is_given_to_the_wrong_request(served, backend):
    """Both are read in one turn of the loop, and only then do they call."""
    with running(served, "loop", backend), served.connect() as one, served.connect() as other:
        warm_up(one, 3)
        warm_up(other, 3)
        for first, second in ((one, other), (other, one)):
            ask(first, b"timer\n")
            time.sleep(0.05)
            first.sendall(b"sleep there\n")
            second.sendall(b"quick one\n")
            take_lines(first)
            take_lines(second)
    quick = {row["id"] for row in served.records("read") if row["request_bytes"] == 10}
    calls = {row["id"]: row["time_ns"] for row in served.records("call")}
    returns = [row for row in served.records("return") if row["id"] in quick]
    assert all(row["time_ns"] - calls[row["id"]] < STALL_NS for row in returns)
    assert (served.summary()["complete"], served.doubts()) == (12, {})


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", path]
    command = ["openssl", "req", "-x509", *key, "-subj", "/CN=localhost", "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_tls_handshake_and_farewell_are_no_requests(served, certificate, version):
    context = ssl.create_default_context(cafile=certificate)
    context.check_hostname = False
    context.maximum_version = version
    with running(served, "tls", certificate), context.wrap_socket(served.connect()) as client:
        warm_up(client, 10)
        client.unwrap()
    assert (served.summary()["messages"], served.doubts()) == (10, {"framing_unknown": 10})
    assert len(served.records("reply")) == 10


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_that_may_carry_http2_is_flagged(served, certificate, version):
    offers = {3: ["h2"], 5: ["http/1.1", "h2"], 7: ["http/1.1", "h2c"]}
    with running(served, "tls", certificate):
        for count, protocols in offers.items():
            context = ssl.create_default_context(cafile=certificate)
            context.check_hostname = False
            context.maximum_version = version
            context.set_alpn_protocols(protocols)
            with context.wrap_socket(served.connect(), server_hostname="h2") as client:
                warm_up(client, count)
    assert (served.summary()["messages"], served.doubts()) == (
        15,
        {"pipelined": 8, "framing_unknown": 7},
    )


def test_a_tls_request_is_abandoned_by_an_alert_unless_none_was_ever_answered(served, certificate):
    context = ssl.create_default_context(cafile=certificate)
    context.check_hostname = False
    with running(served, "tls", certificate):
        for earlier in (0, 1):
            with context.wrap_socket(served.connect()) as client:
                warm_up(client, earlier)
                client.sendall(b"unanswered\n")
                client.unwrap()
    assert [row["id"] for row in served.records("abandoned")] == [3]
    assert served.summary()["complete"] == 2


def test_a_programs_own_probes_are_another_kind(served, build):
    env = {**os.environ, "PYTHONPATH": str(build / "python")}
    with running(served, "probed", env=env), served.connect() as client:
        warm_up(client)
        ask(client, b"sleep a bit\n")
    kinds = {kind["first_stage"]: kind["total"]["count"] for kind in served.summary()["kinds"]}
    assert kinds == {"arrive": 31, "parse": 31} and not served.doubts()
    messages = served.whylate.json("explain", served.capture, "--id", 31)["messages"]
    assert [each["verdict"]["root"]["call"] for each in messages] == ["clock_nanosleep"] * 2


def test_watch_saves_the_request_that_missed_its_deadline(served):
    start = ("watch", "--deadline", "250ms", "--warm-up", "0s", "--after", "10ms")
    with running(served, "loop", start=start), served.connect() as client:
        warm_up(client)
        ask(client, b"sleep a bit\n")
        warm_up(client)
    served.capture /= "incident-0001"
    assert served.message_of(12)["verdict"]["root"]["call"] == "clock_nanosleep"
