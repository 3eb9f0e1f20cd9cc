"""LatSeq logs: the public samples, and a simulated cell that knows each packet's true time."""

import random

import pytest
from foreign_traces import Cell, write_latseq

pytestmark = pytest.mark.sanitized

PACKET = """\
{0}.000000 D ip.in--pdcp.in.gtp len64:rnti7:drb1.gsn{2}
{0}.000001 D pdcp.in--rlc.tx len64:rnti7:drb1.gsn{2}.psn{2}
{1} D rlc.tx--phy.out.proc len66:rnti7:drb1.psn{2}
"""


def totals(messages):
    return sorted((int(message["id"]), message["total_ns"]) for message in messages)


@pytest.fixture
def log(tmp_path):
    def write(text):
        (tmp_path / "log").write_text(text)
        return tmp_path / "log"

    return write


def test_2021_packets_are_timed_from_their_first_segment(data, journeys, counts):
    capture = data / "latseq/main_ocp.15062021_183933.lseq"
    assert counts(capture) == (7, 0, 0)
    messages = journeys(capture)
    microseconds = {148: 1020, 149: 8023, 150: 3999, 151: 8067, 152: 5034, 155: 20, 156: 19}
    assert totals(messages) == [(psn, 1000 * time) for psn, time in microseconds.items()]
    assert not any(message["flags"] for message in messages)
    assert messages[0]["verdict"]["cause"] == "segmentation"


def test_simple_sample_is_not_multiplied(data, journeys):
    messages = journeys(data / "latseq/latseq.simple.lseq")
    downlink = [message for message in messages if message["hops"][0]["from"].startswith("ip.in")]
    microseconds = {10: 196, 14: 838, 15: 835, 16: 699, 17: 696, 18: 693, 51: 1187, 52: 1174}
    assert totals(downlink) == [(psn, 1000 * time) for psn, time in microseconds.items()]
    assert len(messages) == 8 + 4
    # The sample lacks the block of psn51 and psn52: 4,584 bytes are not in the next one's 1,095.
    # It also lacks psn18's last segment: 5,443 bytes of packets are not in a unit of 4,584.
    doubtful = [message["id"] for message in messages if "ambiguous" in message["flags"]]
    assert doubtful == ["51", "52", "18"]


@pytest.mark.parametrize("mode", ["am", "um"])
def test_downlink_of_two_users_across_every_wrap(mode, log, journeys):
    cell = Cell(random.Random(3), mode)
    cell.downlink(1, 14_000)
    cell.downlink(2, 3000)
    messages = journeys(log(cell.text()))
    assert totals(messages) == sorted(cell.truth)
    assert messages[0]["total_ns"] > 300_000_000
    assert not any(message["flags"] for message in messages)


def test_uplink_of_two_users_across_every_wrap(log, journeys):
    cell = Cell(random.Random(4))
    cell.uplink(1, 12_000)
    cell.uplink(2, 3000)
    messages = journeys(log(cell.text()))
    assert totals(messages) == sorted(cell.truth)
    assert not any(message["flags"] for message in messages)


@pytest.mark.parametrize(
    ("direction", "mode"), [("uplink", "am"), ("downlink", "am"), ("downlink", "um")]
)
def test_journeys_that_lost_a_line_are_flagged(direction, mode, log, journeys):
    cell = Cell(random.Random(5), mode)
    getattr(cell, direction)(1, 12_000)
    lines = cell.text().splitlines(keepends=True)
    del lines[100::401]
    trusted = totals(message for message in journeys(log("".join(lines))) if not message["flags"])
    assert not set(trusted) - set(cell.truth)
    assert len(trusted) > 0.2 * len(cell.truth)


@pytest.mark.large
def test_no_wait_is_too_long_for_a_log_of_several_windows(tmp_path, whylate):
    path = tmp_path / "log"
    packets = write_latseq(path, 140_000)
    with path.open("a") as file:
        waiting = PACKET.format(1_599_999_999, "1600003599.000000", 5)
        file.write(waiting.replace("rlc.tx", "rlc.other"))
    summary = whylate.json("summary", path)
    assert (summary["messages"], summary["complete"]) == (packets + 1, packets + 1)
    assert summary["total"]["max_ns"] == 3600 * 10**9


def test_a_packet_that_never_leaves_is_incomplete_and_a_drop_is_dropped(log, counts):
    text = PACKET.format(1, "1.5", 1) + PACKET.format(2, "#", 2) + PACKET.format(3, "#", 3)
    assert counts(log(text + "3.5 D rlc.tx--rlc.drop len66:rnti7:drb1.psn3\n")) == (1, 1, 1)


def test_points_are_inferred_or_given(data, log, info, journeys, whylate):
    renamed = PACKET.format(1, "1.5", 1).replace("ip.in", "sdap").replace("phy.out.proc", "ant")
    assert [info(log(renamed))[key] for key in ("downlink_in", "downlink_out")] == ["sdap", "ant"]
    capture = data / "latseq/main_ocp.15062021_183933.lseq"
    wider = journeys(capture, "--in-point", "phy.in.ant", "--out-point", "ip.out")
    assert totals(wider)[0] == (148, (784502 - 783366) * 1000)
    refusal = whylate("info", capture, "--out-point", "gtp", status=2).stderr
    assert '"gtp"' in refusal and "gtp.out" in refusal


def test_raw_counter_times(log, journeys, records, whylate):
    base = 2**62
    lines = [
        f"{base + 3000} D ip.in--rlc.tx len1:rnti7:psn1",
        f"{base + 9003} D rlc.tx--phy.out.proc len1:rnti7:psn1",
    ]
    pairs = [
        f"{base + 6000} S rdtsc--gettimeofday 1600000000.000002000",
        f"{base + 6000 + 3 * 10**9} S rdtsc--gettimeofday 1600000001.000002000",
    ]
    path = log("\n".join(pairs + lines))
    assert [row["time_ns"] - 16 * 10**17 for row in records(path)] == [1000, 3001]
    path = log("\n".join(lines))
    assert "--counter-hz" in whylate("info", path, status=2).stderr
    assert journeys(path, "--counter-hz", "3e9")[0]["total_ns"] == 2001


def test_damage_is_located_and_the_rest_is_used(log, info, counts):
    text = "#funcId ip pdcp.out.gtp" + PACKET.format(1, "1.5", 1) + "1.6 D oops\n"
    text += "000001 D pdcp.in--rlc.tx len64:rnti7:drb1.gsn9.psn9\n"
    path = log(text + PACKET.format(2, "2.5", 2).removesuffix(".psn2\n"))
    described = info(path)
    assert described["lines_skipped"] == "3"
    for words in ("line 4 is", "line 5 is", "line 8 is skipped: the file is cut short"):
        assert words in described["warnings"]
    assert counts(path) == (1, 0, 1)
