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


def nr_uplink(seed, count=300, tied_share=1):
    """A gNB's log, sorted as text, and each packet's time from its first transmission."""
    chance = random.Random(seed)
    lines, truth = [], {}
    slot = 0

    def add(time_us, where, data):
        lines.append(f"{1_700_000_000 + time_us // 10**6}.{time_us % 10**6:06} U {where} {data}")

    def block(sn, offset, length):
        nonlocal slot
        first_us, process = (slot + 10) * 500, slot // 10 % 16
        rounds = chance.choices([1, 2, 4], [8, 2, 1])[0]
        for turn in range(rounds):
            slot += 10
            time, place = slot * 500, f"fm{slot // 20}.sl{slot % 20}.hqpid{process}"
            add(time, "phy.demodulatestart--phy.demodulateend", f"::{place}.hqround{turn}")
            add(time + 30, "phy.demodulateend--mac.decoded", f"::{place}.hqround{turn}")
            if turn + 1 < rounds and chance.random() < tied_share:
                add(time + 30, "mac.decoded--mac.retx.noise", f"::{place}")
                again = f"::hqpid{process}.hqround{turn + 1}"
                add(time + 30, "mac.retx.noise--phy.demodulatestart", again)
        add(time + 30, "mac.decoded--mac.demuxed", f"len120::{place}.hqround{turn}")
        add(time + 31, "mac.demuxed--rlc.decoded", f"len{length + 3}::{place}.lcid4.MRbuf7")
        add(time + 31, "rlc.decoded--rlc.reassembled", f"len{length}::MRbuf7.sn{sn}.so{offset}")
        return first_us, time + 31

    for pair in range(0, count, 2):
        segments = [(sn, 40 * n) for sn in (pair, pair + 1) for n in range(3)]
        if chance.random() < 0.3:
            chance.shuffle(segments)
        begun = {}
        for place, (sn, offset) in enumerate(segments):
            first_us, done_us = block(sn, offset, 40)
            begun.setdefault(sn, first_us)
            if all(later != sn for later, _ in segments[place + 1 :]):
                add(done_us, "rlc.reassembled--pdcp.decoded", f"len120::sn{sn}")
                add(done_us, "pdcp.decoded--gtp.out", f"len117::sn{sn}")
                truth[sn] = 1000 * (done_us - begun[sn])
    return "\n".join(sorted(lines)) + "\n", sorted(truth.items())


@pytest.mark.parametrize("seed", range(3))
def test_nr_packets_are_timed_from_their_first_segments_first_round(seed, log, journeys):
    text, truth = nr_uplink(seed)
    messages = journeys(log(text))
    assert totals(messages) == truth
    assert not any(message["flags"] for message in messages)
    causes = {cause["cause"] for m in messages for hop in m["hops"] for cause in hop["causes"]}
    assert {"harq", "segmentation"} <= causes


def test_rounds_that_no_line_ties_are_a_doubt(log, journeys, whylate):
    text, truth = nr_uplink(1, tied_share=0.5)
    path = log(text)
    assert "untied_harq_round" in [d["name"] for d in whylate.json("summary", path)["doubts"]]
    whylate("check", path, "-b", "max=1s", status=1)
    assert totals(journeys(path, "--harq-by-process")) == truth
    whylate("check", path, "-b", "max=1s", "--harq-by-process")


def test_a_real_gnb(data, journeys, counts):
    path = data / "latseq/edaf-gnb.lseq"
    messages = journeys(path)
    found = dict(totals(messages))
    assert (len(found), found[0], found[218]) == (482, 5_114_000, 120_396_000)
    assert max(found.values()) == found[218]
    assert sorted(found.values())[240:242] == [5_111_000] * 2
    assert found[53] < 20_000_000
    assert counts(path) == (482, 1, 501 - 482)


def test_a_control_pdu_with_a_packets_number_is_not_its_segment(log, journeys):
    text = "".join(
        f"{n}.000000 D ip.in--pdcp.tx len60:rnti9:drb1.psn{n}\n"
        f"{n}.000002 D pdcp.tx--rlc.tx len62:rnti9:drb1.psn{n}.lcid3.rsdu{n}\n"
        f"{n}.000600 D rlc.tx--phy.out.proc len64:rnti9:lcid3.rsdu{n}\n"
        for n in range(1, 4)
    )
    text += "6.000000 D pdcp.tx--rlc.tx len9:rnti9:drb1.psn3.lcid1.rsdu0\n"
    text += "6.000020 D rlc.tx--phy.out.proc len11:rnti9:lcid1.rsdu0\n"
    assert totals(journeys(log(text))) == [(n, 600_000) for n in range(1, 4)]
