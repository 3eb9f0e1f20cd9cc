"""Causes, incidents and telling fields in runs whose every time is known. Times are in µs."""

import random

import pytest

pytestmark = pytest.mark.sanitized


def served(arrivals, service_us, size=lambda id: ()):
    """One server takes messages in order of arrival, 2 µs after both it and they are ready."""
    rows, free = [], 0
    for id, arrival in enumerate(arrivals):
        start = max(arrival, free) + 2
        free = start + service_us(id)
        rows += [
            ("client", arrival, "stage", "put", id, *size(id)),
            ("server", start, "stage", "get", id),
            ("server", free, "stage", "done", id),
        ]
    return rows


def steady(count):
    return range(0, count * 100, 100)


def message(whylate, capture, id):
    (found,) = whylate.json("explain", capture, "--id", id)["messages"]
    for hop in found["hops"]:
        assert sum(cause["ns"] for cause in hop["causes"]) == hop["ns"]
    return found


def causes(hop):
    return {cause["cause"]: cause["ns"] for cause in hop["causes"]}


def named(verdict):
    return verdict["from"], verdict["to"], verdict["cause"]


def test_a_queued_message_names_those_ahead_and_the_one_that_began_it(whylate, scripted):
    run = scripted(served(steady(200), lambda id: 1000 if id == 50 else 10))
    late = message(whylate, run, 53)
    assert named(late["verdict"]) == ("put", "get", "queued")
    assert late["verdict"]["behind"] == "50"
    assert named(late["verdict"]["backlog"]) == ("get", "done", "unknown")
    # It came at 5300; 50 ended at 6002, and 51 and 52 took 12 each.
    assert causes(late["hops"][0]) == {"queued": 726_000, "unknown": 2000}
    assert late["hops"][0]["ahead"] == ["50", "51", "52"]
    # This one came after 50 had gone, but before its backlog had.
    assert message(whylate, run, 61)["verdict"]["behind"] == "50"
    text = whylate("explain", run, "--id", 53).stdout
    assert "behind message 50" in text
    assert text.rstrip().endswith("--id 50")


def test_late_messages_are_grouped_by_the_stall_that_they_share(whylate, scripted):
    stalls = {50: 1000, 150: 500}
    rows = served(steady(300), lambda id: stalls.get(id, 10))
    run = scripted(rows)
    summary = whylate.json("summary", run, "--late", "50us")
    late = [id for _, us, _, stage, id in rows if stage == "done" and us - id * 100 > 50]
    assert summary["late"] == len(late)
    assert [(each["origin"]["id"], each["late"]) for each in summary["incidents"]] == [
        ("50", sum(id < 150 for id in late)),
        ("150", sum(id >= 150 for id in late)),
    ]
    assert summary["tail_causes"][0]["cause"] == "queued"
    assert "late messages: 1 ms of unknown cause, in get → done" in whylate("summary", run).stdout


def test_messages_that_the_server_itself_sends_do_not_break_a_backlog(whylate, scripted):
    rows = served(steady(200), lambda id: 1000 if id == 50 else 10)
    for _, us, _, stage, id in list(rows):
        if stage == "done":
            rows += [
                ("server", us + 0.5, "stage", "report", 1000 + id),
                ("server", us + 1, "stage", "reported", 1000 + id),
            ]
    incidents = whylate.json("summary", scripted(rows), "--late", "200us")["incidents"]
    assert [(each["origin"]["id"], each["pile_up"]) for each in incidents] == [("50", False)]


def test_a_burst_is_one_pile_up(whylate, scripted):
    arrivals = sorted([*steady(300), *(5010 + n / 100 for n in range(40))])
    run = scripted(served(arrivals, lambda id: 10))
    (incident,) = whylate.json("summary", run, "--late", "100us")["incidents"]
    assert incident["pile_up"]
    assert "work came faster" in whylate("explain", run).stdout


def test_each_stall_has_its_own_victims_in_a_queue_that_is_never_empty(whylate, scripted):
    dice, stalls = random.Random(1), {100: 30_000, 400: 1000, 700: 3000}
    service_us = [stalls.get(id, dice.randint(10, 30)) for id in range(1000)]
    arrivals, done = [], []
    for id in range(1000):
        arrivals.append(done[id - 8] + 1 if id >= 8 else id)
        done.append(max(arrivals[-1], done[-1] if done else 0) + 2 + service_us[id])
    summary = whylate.json("summary", scripted(served(arrivals, service_us.__getitem__)))
    found = {int(each["origin"]["id"]): each["late"] for each in summary["incidents"]}
    assert found == dict.fromkeys(stalls, 8)


def test_stalls_in_one_backlog_each_have_those_who_came_after(whylate, scripted):
    stalls = range(100, 500, 80)
    run = scripted(served(steady(1500), lambda id: 5000 if id in stalls else 50))
    incidents = whylate.json("summary", run)["incidents"]
    assert sorted(int(each["origin"]["id"]) for each in incidents) == list(stalls)
    assert message(whylate, run, 430)["verdict"]["behind"] == "420"


@pytest.mark.parametrize("stall_us", [0, 3000])
def test_an_overload_is_one_pile_up_and_no_later_stall(whylate, scripted, stall_us):
    arrivals = [*steady(1000), *range(100_000, 109_000, 30), *range(109_000, 200_000, 100)]
    run = scripted(served(arrivals, lambda id: 50 + (stall_us if id == 1340 else 0)))
    incidents = whylate.json("summary", run)["incidents"]
    found = sorted((int(each["origin"]["id"]), each["pile_up"]) for each in incidents)
    assert found == [(pytest.approx(1002, abs=3), True)] + [(1340, False)] * bool(stall_us)


def test_a_pile_up_across_slices_is_told_as_on_one(whylate, scripted):
    dice = random.Random(1)
    rows = served(steady(24_000), lambda id: dice.randint(50, 150) // (2 if id < 7000 else 1))
    run = scripted(rows)
    worst = whylate.json("explain", run)["messages"][0]
    # A window for back-dated records makes one slice of it.
    assert worst == whylate.json("explain", run, "--window", "10s")["messages"][0]
    sent_us = int(worst["id"]) * 100
    being_served = min(id for _, us, _, stage, id in rows if stage == "done" and us > sent_us)
    assert worst["verdict"]["behind"] == str(being_served)


def test_a_steady_run_has_no_incident(whylate, scripted):
    dice = random.Random(1)
    run = scripted(served(steady(500), lambda id: dice.uniform(8, 12)))
    assert whylate.json("summary", run)["incidents"] == []
    assert "Nothing was late" in whylate("explain", run).stdout


def test_a_repeated_stage_is_a_retry(whylate, scripted):
    rows = served(steady(100), lambda id: 80 if id == 50 else 10)
    late = message(whylate, scripted([*rows, ("server", 5072, "stage", "get", 50)]), 50)
    assert named(late["verdict"]) == ("get", "get", "retry")
    assert sum(causes(hop).get("retry", 0) for hop in late["hops"]) == 70_000


def test_a_program_declares_causes_of_its_own(whylate, scripted):
    rows = served(steady(100), lambda id: 80 if id == 50 else 10)
    run = scripted([*rows, ("server", 5062, "cause", "gc_pause", 50)])
    late = message(whylate, run, 50)
    assert named(late["verdict"]) == ("get", "done", "gc_pause")
    assert causes(late["hops"][1]) == {"gc_pause": 60_000, "unknown": 20_000}
    assert whylate.json("summary", run)["tail_causes"][0]["cause"] == "gc_pause"


def test_a_merge_names_the_input_that_came_last(whylate, scripted):
    rows = []
    for n in range(50):
        start, wait = n * 1000, 500 if n == 20 else 5
        rows += [
            ("camera", start, "stage", "frame", 100 + n),
            ("lidar", start + wait, "stage", "scan", 200 + n),
            ("fuser", start + 1, "link", "-", 100 + n, 300 + n),
            ("fuser", start + wait + 1, "link", "-", 200 + n, 300 + n),
            ("fuser", start + wait + 2, "stage", "fused", 300 + n),
        ]
    run = scripted(rows)
    (worst,) = whylate.json("explain", run)["messages"]
    assert (worst["id"], worst["verdict"]["last_input"]) == ("120", "220")
    assert "whose last input was 220" in whylate("explain", run).stdout


def test_a_drop_has_its_reason_and_last_stage(whylate, scripted):
    rows = [row for row in served(steady(100), lambda id: 10) if row[3:] != ("done", 50)]
    run = scripted([*rows, ("server", 5005, "drop", "bad_crc", 50)])
    dropped = message(whylate, run, 50)
    assert (dropped["status"], dropped["drop_reason"]) == ("dropped", "bad_crc")
    assert dropped["last_stage"] == "get"
    assert "1 dropped (bad_crc) after get" in whylate("summary", run).stdout


def telling(whylate, scripted, sizes, service_us):
    arrivals = range(0, len(sizes) * 1000, 1000)
    run = scripted(served(arrivals, service_us, lambda id: [sizes[id]]))
    return whylate.json("summary", run)["telling_fields"]


def test_a_size_that_goes_with_slowness_is_pointed_out(whylate, scripted):
    sizes = random.Random(2).choices(range(100, 9000), k=600)
    (finding,) = telling(whylate, scripted, sizes, lambda id: sizes[id] / 100)
    assert (finding["event"], finding["field"], finding["slow_count"]) == ("put", "size", 30)
    assert finding["slow_median"] == sorted(sizes)[-16]


def test_so_is_a_quantity_with_few_values(whylate, scripted):
    sizes = [id % 16 for id in range(600)]
    dice = random.Random(3)
    (finding,) = telling(
        whylate, scripted, sizes, lambda id: dice.uniform(50, 90) if sizes[id] > 10 else 10
    )
    assert finding["slow_median"] > 10 > finding["other_median"]


def test_so_is_one_subscriber_among_many(whylate, scripted):
    subscribers = [id % 40 for id in range(1200)]
    (finding,) = telling(whylate, scripted, subscribers, lambda id: 90 if id % 40 == 20 else 10)
    assert (finding["value"], finding["slow_share"], finding["other_share"]) == ("20", 1, 0)


@pytest.mark.parametrize("values", [2, 10, 10_000])
def test_a_random_field_tells_nothing(whylate, scripted, values):
    dice = random.Random(values)
    for _ in range(8):
        sizes = dice.choices(range(values), k=400)
        assert telling(whylate, scripted, sizes, lambda id: 5 + dice.expovariate(0.1)) == []
