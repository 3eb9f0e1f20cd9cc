"""Requests to servers of many shapes, against what their client sent and timed."""

import contextlib
import os
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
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


def endings(served):
    """The reasons of the drops, in their order."""
    rows = served.records("abandoned") + served.records("maybe_abandoned")
    return [row["event"] for row in sorted(rows, key=lambda row: int(row["id"]))]


def test_a_request_whose_client_left_is_abandoned_only_if_a_reply_was_due(served):
    cases = [  # the request, how many were answered before it, and why it is dropped
        (b"PUT /unanswered HTTP/1.1\r\n\r\n", 0, "abandoned"),
        (b"*1\r\n$10\r\nunanswered\r\n", 0, "abandoned"),
        (b"unanswered\n", 1, "maybe_abandoned"),
        (b"\x01 first and unanswered", 0, "maybe_abandoned"),
        (b"QUIT\r\n", 1, None),
        (b"give up\n", 1, None),  # a goodbye, at which the server closes
        (b"sleep, then answer\n", 1, None),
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
    assert endings(served) == [reason for *_, reason in cases if reason]
    summary = served.summary()
    assert (summary["messages"], summary["dropped"], summary["complete"]) == (12, 4, 8)
    assert served.doubts()["maybe_abandoned"] == 2
    assert served.message_of(11)["drop_reason"] == "maybe_abandoned"
    said = served.whylate("explain", served.capture, "--id", 4).stdout
    assert "either gave up waiting or was due no more" in " ".join(said.split())
    served.whylate("check", served.capture, "-b", "max=1min", status=1)
    served.whylate("check", served.capture, "-b", "max=1min", "--max-dropped", 4)


def test_a_server_that_was_told_of_the_hang_up_took_no_goodbye(served):
    with running(served, "wary"):
        for request in (b"\x01 any", b"X\0\0\0\4"):  # the second is PostgreSQL's goodbye
            with served.connect() as client:
                client.sendall(request)
                client.shutdown(socket.SHUT_WR)
                assert not client.recv(1)
    assert endings(served) == ["maybe_abandoned"]
    assert served.message(2)["last_stage"] == "close"


def count_sockets(served):
    return sum(path.is_socket() for path in Path(f"/proc/{served.descendants()[0]}/fd").iterdir())


@pytest.mark.parametrize(
    ("shape", "request_", "reason"),
    [
        ("loop", b"large\n", "abandoned"),
        ("threads", b"GET /endless HTTP/1.1\r\n\r\n", "abandoned"),
        ("threads", b"endless, or news\n", "maybe_abandoned"),
    ],
)
def test_a_reply_that_its_client_broke_off_is_not_complete(served, shape, request_, reason):
    with running(served, shape):
        with served.connect() as client:
            client.sendall(request_)
            client.recv(1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            sockets = count_sockets(served)
        while count_sockets(served) == sockets:
            time.sleep(0.005)
    assert (served.message(1)["status"], endings(served)) == ("dropped", [reason])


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


def test_a_wait_for_a_thread_to_be_started_is_unknown_with_its_reason(served, switches):
    with running(served, "slow_to_start"), served.connect() as first:
        warm_up(first)
        with served.connect() as second:
            ask(second, b"late request\n")
    message = served.message_of(len(b"late request\n"))
    causes = {each["cause"]: each["ns"] for each in message["hops"][0]["causes"]}
    assert causes["unknown"] >= STALL_NS
    text = served.whylate("explain", served.capture, "--id", message["id"]).stdout
    assert "a request's wait for that is unknown" in " ".join(text.split())


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", path]
    command = ["openssl", "req", "-x509", *key, "-subj", "/CN=localhost", "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


def client_context(certificate, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=certificate)
    context.check_hostname = False
    context.maximum_version = version
    return context


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_tls_handshake_and_farewell_are_no_requests(served, certificate, version):
    context = client_context(certificate, version)
    with running(served, "tls", certificate), context.wrap_socket(served.connect()) as client:
        warm_up(client, 10)
        client.unwrap()
    assert (served.summary()["messages"], served.doubts()) == (10, {"framing_unknown": 10})
    assert len(served.records("reply")) == 10


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_is_flagged_as_http2_by_what_it_does_and_not_by_an_offer(served, certificate, version):
    get = b"GET / HTTP/1.1\r\nHost: here\r\n\r\n"
    preface = b"PRI".ljust(24 + 9 + 6 * 3 + 13)
    both = ["h2", "http/1.1"]
    cases = [  # the offer, and each request with whether it is flagged
        (both, [(get, False), (get.ljust(len(preface)), False), (get, False)]),
        (both, [(get.ljust(len(preface)), False), (get, False)]),
        (both, [(preface, True), (get, True)]),
        (both, [(get, False), (bytes(9), True), (get, True)]),
        (["h2"], [(get, True)]),
        (["http/1.1", "h2c"], [(preface, False), (bytes(9), False)]),
    ]
    with running(served, "tls", certificate):
        for protocols, requests in cases:
            context = client_context(certificate, version)
            context.set_alpn_protocols(protocols)
            with context.wrap_socket(served.connect(), server_hostname="h2") as client:
                for request, _ in requests:
                    client.sendall(request)
                    client.recv(64)
    replies = sorted(served.records("reply"), key=lambda row: int(row["id"]))
    flags = [is_flagged for _, requests in cases for _, is_flagged in requests]
    assert ["pipelined" in row for row in replies] == flags
    assert served.doubts() == {"pipelined": 5, "framing_unknown": 8}


@pytest.mark.parametrize("says_farewell", [True, False])
def test_two_bytes_under_tls_are_no_alert(served, certificate, says_farewell):
    talks = [
        [b"hi"],
        [b"hi", b"ping", b"zz", b"hi"],
        [b"say ok", b"say ok", b"ping"],
        [b"say ok", b"hi"],
        [b"say ok"],
        [b"ok"],
        [b"ok", b"ok", b"ok"],
        [b"ok", b"ping", b"say ok"],
        [],
    ]
    sent = []
    with running(served, "tls", certificate):
        context = client_context(certificate, ssl.TLSVersion.TLSv1_3)
        clients = [context.wrap_socket(served.connect()) for _ in talks]
        for client, requests in zip(clients, talks, strict=True):
            for request in requests:
                client.sendall(request)
                sent.append((client.getsockname()[1], len(request) + 22, len(client.recv(64)) + 22))
        # All at once, since the server takes a while to close.
        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(lambda client: leave(client, says_farewell), clients))
    ports = {row["id"]: int(row["peer"].split(":")[1]) for row in served.records("read")}
    replies = served.records("reply")
    seen = [(ports[row["id"]], row["request_bytes"], row["reply_bytes"]) for row in replies]
    assert sorted(seen) == sorted(sent)
    summary = served.summary()
    assert summary["messages"] == summary["complete"] == len(sent)
    assert served.doubts() == {"framing_unknown": len(sent)}
    slow = served.message([id for id, port in ports.items() if port == sent[1][0]][2])
    assert slow_hop(slow) == ("read", "handled") and slow["total_ns"] >= STALL_NS


def leave(secure, says_farewell):
    """Returns once the server has closed."""
    with secure:
        if says_farewell:
            secure.unwrap()
        secure.shutdown(socket.SHUT_WR)  # also ends the wrapping
        while secure.recv(4096):
            pass


def test_an_unanswered_tls_request_is_not_complete_unless_the_server_closes_at_it(
    served, certificate
):
    with running(served, "tls", certificate):
        for earlier, request in ((0, b"unanswered\n"), (1, b"unanswered\n"), (1, b"goodbye")):
            with client_context(certificate).wrap_socket(served.connect()) as client:
                warm_up(client, earlier)
                client.sendall(request)
                client.unwrap()
    assert (endings(served), served.summary()["complete"]) == (["maybe_abandoned"] * 2, 3)
    assert served.message(5)["last_stage"] == "close"


@pytest.mark.parametrize("tickets", [1, 2])
def test_session_tickets_are_no_reply(served, certificate, tickets):
    with running(served, "reading_ahead", certificate, tickets):
        for request in (b"unanswered\n", b"sleep\n"):
            incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
            secure = client_context(certificate).wrap_bio(incoming, outgoing)
            with served.connect() as client:
                while True:
                    with contextlib.suppress(ssl.SSLWantReadError):
                        secure.write(request)
                        break
                    client.sendall(outgoing.read())
                    incoming.write(client.recv(65536))
                client.sendall(outgoing.read())  # Finished and the request
                client.shutdown(socket.SHUT_WR)
                while client.recv(65536):
                    pass
    assert (served.message(1)["status"], endings(served)) == ("dropped", ["maybe_abandoned"])
    assert served.message(2)["status"] == "complete" and served.message(2)["total_ns"] >= STALL_NS
    assert set(served.doubts()) == {"dropped", "maybe_abandoned", "framing_unknown"}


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
