"""CTF and the ready rules for ROS 2, against babeltrace2's text and traces with planted times."""

import re
import subprocess

import pytest
from foreign_traces import Ctf

pytestmark = pytest.mark.sanitized


@pytest.fixture(autouse=True)
def needs_ctf(build):
    cache = (build / "CMakeCache.txt").read_text()
    if "WHYLATE_CTF:BOOL=OFF" in cache or "babeltrace2-NOTFOUND" in cache:
        pytest.skip("built without libbabeltrace2")


def publish_to_callback(trace):
    """Each publish's time to the start of its last callback, from babeltrace2's text."""
    text = subprocess.check_output(["babeltrace2", "--clock-cycles", trace], text=True)
    publishing, written, taken, latencies = {}, {}, {}, {}
    for line in text.splitlines():
        time, name, thread = re.match(r"\[(\d+)\].* (\S+): .*vtid = (\d+)", line).groups()
        fields = dict(re.findall(r"(\w+) = (\w+)", line))
        if name == "ros2:rclcpp_publish":
            publishing[thread] = int(time)
        elif name == "dds:write" and thread in publishing:
            written[fields["timestamp"]] = publishing.pop(thread)
        elif name == "ros2:rmw_take" and fields["taken"] == "1":
            taken[thread] = written.get(fields["source_timestamp"])
        elif name == "ros2:callback_start" and (published := taken.pop(thread, None)):
            latencies[published] = int(time) - published
    return sorted(latencies.values())


def two_subscribers(count=20, names=True):
    trace = Ctf()
    if names:
        trace.node(11, "camera", publishes="/image")
        trace.node(21, "planner", takes="/image")
        trace.node(31, "logger", takes="/image")
    for message in range(1, count + 1):
        timestamp = trace.publish(message * 10_000, 11)
        trace.take(message * 10_000 + 500, 21, timestamp)
        trace.take(message * 10_000 + 900 + message, 31, timestamp)
    return trace


def test_ros2_latencies_equal_those_from_babeltrace(data, info, journeys):
    trace = data / "ctf/ros2"
    assert info(trace)["records"] == 99_338
    messages = journeys(trace)
    assert sorted(message["total_ns"] for message in messages) == publish_to_callback(trace)
    assert len(messages) > 2 * 1986
    assert all(int(message["id"]) <= 4032 for message in messages)
    assert not any(message["flags"] for message in messages)
    ends = {message["hops"][-1]["to"] for message in messages}
    assert {"callback /topic_a in sync_one_to_one", "callback /topic_b in sink"} <= ends


@pytest.mark.parametrize("names", [True, False])
def test_the_last_subscriber_ends_the_journey(names, tmp_path, journeys):
    two_subscribers(names=names).write(tmp_path / "ust/uid/1000/64-bit")
    messages = journeys(tmp_path)
    assert [message["total_ns"] for message in messages] == list(range(920, 900, -1))
    assert messages[0]["hops"][-1]["to"] == ("callback /image in logger" if names else "callback")


def test_one_topic_and_subscriber(tmp_path, journeys):
    two_subscribers().write(tmp_path)
    messages = journeys(tmp_path, "--to", "callback /image in planner")
    assert [message["total_ns"] for message in messages] == [500] * 20


def test_chains_run_through_callbacks(tmp_path, journeys):
    trace = Ctf()
    trace.node(11, "camera", publishes="/image")
    trace.node(21, "planner", takes="/image", publishes="/path")
    trace.node(31, "driver", takes="/path")
    for at in range(10_000, 210_000, 10_000):
        trace.take(at + 500, 21, trace.publish(at, 11))
        trace.take(at + 2000 + at // 10_000, 31, trace.publish(at + 550, 21))
    trace.write(tmp_path)
    assert len(journeys(tmp_path)) == 40
    chains = journeys(tmp_path, "--ros2-chains")
    assert [message["total_ns"] for message in chains] == list(range(2020, 2000, -1))


def test_a_host_whose_takes_seem_to_precede_the_publishes(tmp_path, journeys, info):
    robot, desk, behind = Ctf("robot"), Ctf("desk"), 3_000_000
    robot.node(11, "camera", publishes="/image", takes="/command")
    desk.node(11, "viewer", takes="/image", publishes="/command")
    for at in range(10**8, 10**9, 10**7):
        desk.take(at + 90_000 - behind, 11, robot.publish(at, 11))
        robot.take(at + 290_000, 11, desk.publish(at + 200_000 - behind, 11))
    robot.write(tmp_path / "robot")
    desk.write(tmp_path / "desk")
    inputs = tmp_path / "robot", tmp_path / "desk"
    bound = int(info(*inputs)["clock_uncertainty_ns.2"])
    totals = [message["total_ns"] for message in journeys(*inputs)]
    assert len(totals) == 180
    assert max(abs(total - 90_000) for total in totals) <= bound < 120_000
    assert "hosts desk and robot" in info(tmp_path)["warnings"]


def test_a_topic_that_is_never_taken_is_not_complete(tmp_path, counts):
    trace = two_subscribers()
    trace.node(41, "lidar", publishes="/scan", takes="/scan")
    for message in range(1, 31):
        trace.publish(message * 7000, 41)
    trace.write(tmp_path)
    assert counts(tmp_path) == (20, 0, 30)


def test_a_trace_without_source_timestamps_says_so(tmp_path, info):
    trace = Ctf()
    trace.add(5, 11, "ros2:rmw_publish", message=9)
    trace.write(tmp_path)
    assert "lack the source timestamp" in info(tmp_path)["warnings"]


def test_timers_and_unheard_topics_are_no_messages(tmp_path, counts):
    trace = two_subscribers()
    trace.node(41, "chatter", publishes="/nobody")
    trace.publish(5000, 41)
    trace.add(15_000, 21, "ros2:callback_start", callback=8)
    trace.publish(900_000, 11)
    trace.write(tmp_path)
    assert counts(tmp_path) == (20, 0, 1)


def test_messages_within_a_process(tmp_path, journeys):
    trace = Ctf()
    trace.node(11, "both", publishes="/scan", takes="/scan")
    for message in range(1, 4):
        slot = {"buffer": 6, "index": message}
        trace.add(100 * message, 11, "ros2:rclcpp_intra_publish", publisher_handle=2)
        trace.add(100 * message + 5, 11, "ros2:rclcpp_ring_buffer_enqueue", **slot)
        trace.add(1000 * message, 12, "ros2:rclcpp_ring_buffer_dequeue", **slot)
        trace.add(1000 * message + 7, 12, "ros2:callback_start", callback=4)
    trace.write(tmp_path)
    assert [message["total_ns"] for message in journeys(tmp_path)] == [2707, 1807, 907]


def test_any_trace_with_the_users_rules(tmp_path, journeys, records):
    trace = Ctf()
    trace.add(10, 11, "app:begin", request=5, path="/a")
    trace.add(75, 21, "app:end", request=5)
    trace.write(tmp_path / "trace")
    first = records(tmp_path / "trace")[0]
    assert (first["time_ns"], first["request"], first["path"]) == (16 * 10**17 + 10, 5, "/a")
    (tmp_path / "rules.yaml").write_text("rules: [{event: 'app:*', id: request}]")
    (message,) = journeys(tmp_path / "trace", "--rules", tmp_path / "rules.yaml")
    assert (message["id"], message["total_ns"]) == ("5", 65)


def test_discarded_events_are_counted_and_spoil_nothing_silently(tmp_path, info, journeys):
    two_subscribers(100).write(tmp_path, per_packet=13, discard_packet=20)
    assert info(tmp_path)["lost"] == 13
    trusted = [message["total_ns"] for message in journeys(tmp_path) if not message["flags"]]
    assert len(trusted) > 90
    assert set(trusted) <= set(range(901, 1001))


def test_a_cut_file_is_read_to_its_last_whole_packet(tmp_path, whylate, info):
    trace, scratch = tmp_path / "trace", tmp_path / "scratch"
    two_subscribers().write(trace, per_packet=50)
    cut = (trace / "stream_0").read_bytes()[:-10]
    (trace / "stream_0").write_bytes(cut)
    described = info(trace)
    assert described["records"] == 150
    last_packet = cut.rindex(bytes.fromhex("c11ffcc1"))
    assert f"up to byte {last_packet} of {len(cut)}" in described["warnings"]
    scratch.mkdir()
    whylate("info", trace, env={"TMPDIR": scratch})
    assert not list(scratch.iterdir())
    assert (trace / "stream_0").read_bytes() == cut


def test_bad_metadata_is_refused(tmp_path, whylate):
    (tmp_path / "metadata").write_text("/* CTF 1.8 */ trace {")
    # libbabeltrace2's metadata parser leaks when it fails.
    refusal = whylate("info", tmp_path, status=2, env={"ASAN_OPTIONS": "detect_leaks=0"}).stderr
    assert "libbabeltrace2 cannot read it" in refusal
    assert refusal.count("\n") == 1


def totals(messages):
    return sorted(message["total_ns"] for message in messages)


def subscribe(trace, time_ns, thread, node, topic, handle):
    """A further rclcpp node in the process. Its callback's address is `handle` + 3."""
    trace.add(time_ns, thread, "ros2:rcl_node_init", node_handle=handle, node_name=node)
    handles = {"subscription_handle": handle + 1, "rmw_subscription_handle": handle + 4}
    names = {"node_handle": handle, "topic_name": topic}
    trace.add(time_ns, thread, "ros2:rcl_subscription_init", **handles, **names)
    added = {"subscription": handle + 2, "callback": handle + 3}
    trace.add(time_ns, thread, "ros2:rclcpp_subscription_callback_added", **added)
    made = {"subscription_handle": handle + 1, "subscription": handle + 2}
    trace.add(time_ns, thread, "ros2:rclcpp_subscription_init", **made)


def bare_take(trace, time_ns, thread, timestamp, handle=3):
    sample = {"rmw_subscription_handle": handle, "message": 9, "source_timestamp": timestamp}
    trace.add(time_ns, thread, "ros2:rmw_take", **sample, taken=1)


@pytest.mark.parametrize("names", [True, False])
def test_a_python_subscriber_ends_at_its_take(names, tmp_path, journeys, counts):
    trace = two_subscribers(names=names)
    if names:
        trace.node(41, "script", takes="/image")
    for message in range(1, 21):
        bare_take(trace, message * 10_000 + 3000 + message, 41, message * 10_000 + 15)
    trace.write(tmp_path)
    assert counts(tmp_path) == (20, 0, 0)
    assert totals(journeys(tmp_path)) == list(range(3001, 3021))


def test_a_late_joiner_of_a_latched_topic_is_not_late(tmp_path, journeys, counts):
    trace = two_subscribers()
    subscribe(trace, 5_000_000, 41, "viewer", "/image", 100)
    bare_take(trace, 5_001_000, 41, 200_015, handle=104)
    trace.add(5_001_010, 41, "ros2:callback_start", callback=103)
    trace.write(tmp_path)
    assert counts(tmp_path) == (20, 0, 0)
    assert totals(journeys(tmp_path)) == list(range(901, 921))


@pytest.mark.parametrize("flags", [[], ["--ros2-chains"]])
def test_a_publish_that_goes_inside_and_outside_is_one_message(flags, tmp_path, journeys, counts):
    trace = Ctf()
    trace.node(11, "camera", publishes="/image")
    subscribe(trace, 3, 11, "composed", "/image", 100)
    trace.node(21, "remote", takes="/image")
    trace.add(4, 11, "ros2:rclcpp_buffer_to_ipb", buffer=6, ipb=7)
    trace.add(4, 11, "ros2:rclcpp_ipb_to_subscription", ipb=7, subscription=102)
    for number in range(1, 21):
        at, slot = number * 10_000, {"buffer": 6, "index": number}
        trace.add(at, 11, "ros2:rclcpp_intra_publish", publisher_handle=2)
        trace.add(at + 5, 11, "ros2:rclcpp_ring_buffer_enqueue", **slot)
        timestamp = trace.publish(at + 10, 11)
        trace.take(at + 700, 21, timestamp)
        trace.add(at + 100 * number, 12, "ros2:rclcpp_ring_buffer_dequeue", **slot)
        trace.add(at + 100 * number + 7, 12, "ros2:callback_start", callback=103)
        trace.add(at + 100 * number + 9, 12, "ros2:callback_end", callback=103)
        bare_take(trace, at + 5000, 12, timestamp, handle=104)  # DDS's copy, which is thrown away
    trace.write(tmp_path)
    assert counts(tmp_path, *flags) == (20, 0, 0)
    messages = journeys(tmp_path, *flags)
    assert totals(messages) == [max(700, 100 * number + 7) for number in range(1, 21)]
    assert messages[0]["hops"][-1]["to"] == "callback /image in composed"


def test_loaned_takes_have_no_event_and_still_complete(tmp_path, journeys):
    trace = Ctf()
    trace.node(11, "camera", publishes="/image")
    subscribe(trace, 3, 21, "planner", "/image", 100)
    for number in range(1, 21):
        trace.publish(number * 10_000, 11)
        start = number * 10_000 + 400 + number + 10_000 * (number == 7)
        trace.add(start, 21, "ros2:callback_start", callback=103)
    trace.write(tmp_path)
    messages = journeys(tmp_path)
    assert totals(messages) == sorted(400 + n + 10_000 * (n == 7) for n in range(1, 21))
    assert [message["total_ns"] for message in messages if message["flags"]] == [10_407]


def test_overlapping_snapshots_are_read_once(tmp_path, info, counts):
    trace = two_subscribers(100)
    trace.is_session = True
    for name, packets in (("snapshot-0", slice(0, 12)), ("snapshot-1", slice(7, None))):
        trace.write(tmp_path / name, per_packet=50, packets=packets)
    assert info(tmp_path)["records"] == len(trace.events)
    assert counts(tmp_path) == (100, 0, 0)


def test_ctf_2_is_read_or_named(data, program):
    version = subprocess.check_output(["pkg-config", "--modversion", "babeltrace2"], text=True)
    whylate, path = program("bin/whylate"), data / "ctf/ctf2-heartbeat"
    if version.startswith("2.0."):
        assert (
            "CTF 2, which libbabeltrace2 reads from 2.1" in whylate("info", path, status=2).stderr
        )
    else:
        assert whylate.json("info", path)["records"] == 20


def test_a_take_is_queued_behind_a_timer_by_name(tmp_path, whylate):
    trace = two_subscribers()
    trace.add(3, 21, "ros2:rclcpp_timer_callback_added", timer_handle=70, callback=71)
    trace.add(3, 21, "ros2:rclcpp_timer_link_node", timer_handle=70, node_handle=1)
    trace.add(299_000, 21, "ros2:callback_start", callback=71)
    timestamp = trace.publish(300_000, 11)
    trace.take(300_900, 31, timestamp)
    trace.add(5_300_000, 21, "ros2:callback_end", callback=71)
    trace.take(5_300_100, 21, timestamp)
    trace.write(tmp_path)
    assert whylate.json("explain", tmp_path)["messages"][0]["verdict"]["cause"] == "queued"
    assert "timer in planner" in whylate("explain", tmp_path).stdout
