"""Messages are simulated on one true clock, and each host's stamps are saved on a clock of its own.
The corrected times must lie within the stated bound of the true ones."""

import random
from time import monotonic_ns, time_ns

import pytest

pytestmark = pytest.mark.sanitized

EPOCH_NS = 1_722_015_960 * 10**9
BACKDATED, SKEWED = 1, 1 << 3
ROUND_TRIP = ["0:client.send", "1:server.recv", "1:server.send", "0:client.recv"]
UNTELLING = ["0:alpha", "1:beta", "1:gamma", "0:delta"]


def simulate(routes, seed, count=600):
    """{(stage, id): (host, true time)}; a stage is written "host:name"."""
    chance = random.Random(seed)
    truth = {}
    for number in range(count):
        time = EPOCH_NS + number * 100_000_000 + chance.randrange(5_000_000)
        for step in routes[number % len(routes)]:
            time += 60_000 + int(chance.expovariate(1 / 80_000))
            time += 40_000_000 * (chance.random() < 0.002)
            truth[step[2:], str(number)] = (int(step[0]), time)
    return truth


def on_clock(time, offset_ns, drift_ppm):
    return time + offset_ns + (time - EPOCH_NS) * drift_ppm // 10**6


@pytest.fixture
def align(read, save):
    def align(truth, clocks, **flags):
        paths = []
        for host, clock in enumerate(clocks):
            lines = [
                f"{on_clock(time, *clock)},{stage},{number}\n"
                for (stage, number), (owner, time) in truth.items()
                if owner == host
            ]
            paths.append(save("time_ns,stage,id\n" + "".join(lines), f"host{host}.csv"))
        return read(*paths, **flags)

    return align


def worst_error(stream, truth):
    """Checks every record against its bound."""
    assert len(stream["records"]) == len(truth)
    assert [r["ns"] for r in stream["records"]] == sorted(r["ns"] for r in stream["records"])
    errors = [(abs(r["ns"] - truth[r["event"], r["id"]][1]), r) for r in stream["records"]]
    for error, record in errors:
        assert error <= record["uncertainty_ns"]
        assert not record["flags"] & ~BACKDATED
    return max(error for error, _ in errors)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("clock", [(3_000_000, 50), (-3_000_000, -50), (10**9 - EPOCH_NS, 200)])
def test_offset_and_drift_are_found_within_the_bound(align, seed, clock):
    truth = simulate([ROUND_TRIP], seed)
    stream = align(truth, [(0, 0), clock])
    assert worst_error(stream, truth) < 10_000
    assert int(stream["clock_uncertainty_ns.2"]) < 75_000  # the fastest trip takes 60,000
    assert abs(int(stream["clock_drift_ppb.2"]) - clock[1] * 1000) < 500
    assert stream["warnings"] == []


def test_one_way_messages_in_both_directions(align):
    truth = simulate([["0:up.tx", "1:up.rx"], ["1:down.tx", "0:down.rx"]], 1)
    assert worst_error(align(truth, [(0, 0), (3_000_000, 50)]), truth) < 10_000


def test_a_third_host_is_reached_through_the_second(align):
    route = ["0:a.send", "1:b.recv", "1:b.send", "2:c.recv", "2:c.send", "1:b2.recv"]
    truth = simulate([[*route, "1:b2.send", "0:a.recv"]], 2)
    assert worst_error(align(truth, [(0, 0), (3_000_000, 50), (-(10**12), -20)]), truth) < 20_000


@pytest.mark.parametrize("seed", range(4))
def test_a_round_trip_is_guessed_from_timing_and_says_so(align, seed):
    truth = simulate([UNTELLING], seed)
    clocks = [(0, 0), (3_000_000, 50)]
    stream = align(truth, clocks)
    worst_error(stream, truth)
    assert "--crossings alpha=beta,gamma=delta" in stream["warnings"][0]
    confirmed = align(truth, clocks, crossings="alpha=beta,gamma=delta")
    assert (confirmed["records"], confirmed["warnings"]) == (stream["records"], [])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "route",
    [
        ["0:send", "1:receive"],
        ["0:alpha", "0:beta", "1:gamma"],
        ["0:air.rx", "0:net.tx", "1:net.rx", "1:air.tx"],
    ],
)
def test_one_way_gives_no_bound(align, route, seed):
    truth = simulate([route], seed)
    stream = align(truth, [(0, 0), (30_000, 0)])
    assert "nothing bounds its clock" in stream["warnings"][0]
    for record in stream["records"]:
        host, time = truth[record["event"], record["id"]]
        assert (record["ns"], record["flags"]) == (time + 30_000 * host, SKEWED * host)
    assert worst_error(align(truth, [(0, 0), (30_000, 0)], clock_error="50us"), truth) == 30_000


def test_clocks_that_agree_are_left_alone(align):
    truth = simulate([ROUND_TRIP], 3)
    assert worst_error(align(truth, [(0, 0), (0, 0)]), truth) == 0


def test_a_clock_that_was_set_is_not_trusted(align):
    truth = simulate([ROUND_TRIP], 3)
    for key, (host, time) in truth.items():
        truth[key] = (host, time + 5_000_000 * (host and int(key[1]) > 300))
    assert "No steady clock" in align(truth, [(0, 0), (0, 0)])["warnings"][0]


def test_a_table_for_each_stage(read, save):
    sent = save("seq,time_ms\n1,10\n2,20\n", "sent.csv")
    got = save("seq,time_ms\n2,23\n", "received.csv")
    stream = read(sent, got, clock_error="0")
    assert [(r["event"], r["id"], r["ns"], r["flags"]) for r in stream["records"]] == [
        ("sent", "1", 10**7, 0),
        ("sent", "2", 2 * 10**7, 0),
        ("received", "2", 23 * 10**6, 0),
    ]
    assert "no message passes" in read(sent, got, crossings="sent=lost", status=2)


@pytest.fixture
def record_hosts(whylate, build, tmp_path):
    """Two real captures. Both are made on this host, so only their messages can tell them apart."""

    def record_hosts(truth, clock):
        for host in range(2):
            script = "".join(
                f"main {on_clock(time, *clock) if host else time} stage {stage} {number}\n"
                for (stage, number), (owner, time) in truth.items()
                if owner == host
            )
            whylate(
                "record", "-o", tmp_path / str(host), "--", build / "tests/script", input=script
            )
        return tmp_path / "0", tmp_path / "1"

    return record_hosts


@pytest.mark.parametrize("route", [ROUND_TRIP, UNTELLING])
def test_two_captures_with_planted_offset_and_drift(read, record_hosts, route):
    truth = simulate([route], 5)
    stream = read(*record_hosts(truth, (3_000_000, 50)))
    assert worst_error(stream, truth) < 10_000
    assert int(stream["clock_uncertainty_ns.2"]) < 75_000


@pytest.mark.parametrize("route", [ROUND_TRIP, ["0:send", "1:receive"]])
def test_captures_of_one_host_are_exact(read, record_hosts, route):
    truth = simulate([route], 5, count=50)
    stream = read(*record_hosts(truth, (0, 0)))
    assert worst_error(stream, truth) == 0
    assert (stream["clock_uncertainty_ns.2"], stream["warnings"]) == ("0", [])


def test_a_capture_meets_a_table_on_the_wall_clock(read, save, whylate, build, tmp_path):
    before, wall, after = monotonic_ns(), time_ns(), monotonic_ns()
    script = f"main {before} stage send 1\n"
    whylate("record", "-o", tmp_path / "run", "--", build / "tests/script", input=script)
    table = save(f"id,time_ns\n1,{wall + 5 * 10**9}\n", "receive.csv")
    stream = read(tmp_path / "run", table, clock_error="1ms")
    sent, received = stream["records"]
    assert abs(received["ns"] - sent["ns"] - 5 * 10**9) < after - before + 10**8
    assert (received["uncertainty_ns"], stream["clock_basis.2"]) == (10**6, "the wall clocks")


def test_hops_between_hosts_carry_their_bound(whylate, record_hosts):
    truth = simulate([ROUND_TRIP], 7)
    messages = whylate.json("explain", *record_hosts(truth, (3_000_000, 50)), "--worst", 600)
    assert len(messages["messages"]) == 600
    for message in messages["messages"]:
        assert message["flags"] == []
        for hop in message["hops"][::2]:
            true_ns = truth[hop["to"], message["id"]][1] - truth[hop["from"], message["id"]][1]
            assert abs(hop["ns"] - true_ns) <= hop["uncertainty_ns"] < 75_000


def test_a_hop_without_a_bound_is_flagged(whylate, save):
    sent = save("seq,time_ms\n1,10\n2,20\n", "sent.csv")
    received = save("seq,time_ms\n1,12\n2,23\n", "received.csv")
    assert whylate.json("explain", sent, received)["messages"][0]["flags"] == ["skewed"]
    assert whylate.json("explain", sent, received, "--clock-error", 0)["messages"][0]["flags"] == []


def test_two_ends_whose_columns_have_the_same_names(whylate, save):
    starts = [EPOCH_NS + 10**6 * number for number in range(30)]
    client = "".join(f"{n},{at},{at + 900 + n}\n" for n, at in enumerate(starts))
    server = "".join(f"{n},{at + 300},{at + 500}\n" for n, at in enumerate(starts))
    paths = save("id,send,recv\n" + client, "near.csv"), save("id,recv,send\n" + server, "far.csv")
    assert "--stages-by-file" in whylate("summary", *paths).stderr
    worst = whylate.json("explain", *paths, "--stages-by-file")["messages"][0]
    assert [(hop["to"], hop["ns"]) for hop in worst["hops"]] == [
        ("far.recv", 300),
        ("far.send", 200),
        ("near.recv", 429),
    ]


def test_ids_that_wrap_survive_a_lost_row(whylate, save):
    rows = [(number % 8, EPOCH_NS + 10**6 * number) for number in range(100)]
    sent = "".join(f"{id},{at}\n" for id, at in rows)
    received = "".join(f"{id},{at + 700}\n" for id, at in rows[:20] + rows[21:])
    paths = save("seq,time\n" + sent, "sent.csv"), save("seq,time\n" + received, "received.csv")
    summary = whylate.json("summary", *paths, "--clock-error", "0")
    assert (summary["complete"], summary["incomplete"], summary["total"]["max_ns"]) == (99, 1, 700)
