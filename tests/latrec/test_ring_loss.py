"""Wrap, loss and damage in .latrec files, where the truth is how many stamps were written."""

import json

import pytest
from latrec.ring_files import Stamp, joined_records, write_ring

pytestmark = pytest.mark.sanitized


def stamps(count):
    return [Stamp(10_000 + 100 * index, "RECORD_BEGIN", index) for index in range(count)]


def counts(whylate, path):
    """For each role: its records, its counted loss, and whether more may be lost."""
    return {
        stream["role"]: (stream["records"], stream["lost"], stream["loss_unknown"])
        for stream in whylate.json("info", path)["streams"]
    }


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("a_source", {"e3controller.l1_kpm": (998, 0, False)}),
        (
            "c_wrapped",
            {"e3controller.l1_kpm": (512, 888, False), "libe3.outbound": (512, 88, False)},
        ),
        ("d_sigkill", {"e3controller.l1_kpm": (512, 0, True), "libe3.outbound": (357, 0, False)}),
        (
            "g_wrap_misread",
            {
                "dapp": (16, 16, False),
                "e3controller.l1_kpm": (16, 0, False),
                "gnb": (16, 26, False),
            },
        ),
    ],
)
def test_captures_of_libe3(whylate, data, case, expected):
    assert counts(whylate, data / "latrec" / case / "rings") == expected


@pytest.mark.parametrize(
    ("written", "flushed", "slots_left", "expected"),
    [
        (16, 16, 16, (16, 0, False)),
        (48, 48, 16, (16, 32, False)),
        (10, 0, 16, (10, 0, False)),
        (16, 0, 16, (16, 0, True)),  # exactly full, or a whole number of laps
        (40, 0, 16, (16, 0, True)),
        (45, 37, 16, (16, 29, False)),  # a heartbeat less than a lap ago
        (20, 9, 16, (16, 4, False)),
        (90, 37, 16, (16, 21, True)),
        (10, 10, 12, (10, 0, False)),  # only unused slots are cut off
        (10, 10, 6, (6, 4, False)),
        (10, 0, 6, (6, 0, True)),
        (37, 37, 9, (9, 28, False)),
        (37, 37, 3, (3, 34, False)),
        (37, 37, 0, (0, 37, False)),
    ],
)
def test_loss_is_exact_or_said_to_be_unknown(
    whylate, tmp_path, written, flushed, slots_left, expected
):
    path = write_ring(tmp_path, "gnb.1", stamps(written), entries=16, flushed=flushed)
    path.write_bytes(path.read_bytes()[: 4096 + 32 * slots_left + 5 * (slots_left < 16)])
    assert counts(whylate, tmp_path) == {"gnb": expected}
    warnings = whylate("info", tmp_path).stderr
    assert ("cut short" in warnings) == (slots_left < 16)
    assert ("cannot be known" in warnings) == expected[2]


def test_back_dated_stamps_are_kept_as_given_and_in_order(whylate, tmp_path):
    written = stamps(42)
    written[30] = written[30]._replace(time=7)
    write_ring(tmp_path, "gnb.1", written, entries=16)
    times = [record["time_ns"] for record in joined_records(whylate, tmp_path)]
    assert times == sorted(stamp.time for stamp in written[-16:])


def test_a_half_overwritten_record_joins_nothing(whylate, tmp_path):
    written = stamps(21)
    written[20] = written[20]._replace(time=written[4].time)
    write_ring(tmp_path, "gnb.1", written, entries=16, flushed=0)
    assert "half overwritten" in whylate("info", tmp_path).stderr
    notes = [record for record in joined_records(whylate, tmp_path) if record["kind"] == "note"]
    assert [record["seq"] for record in notes] == [20]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda ring: ring[:100], "shorter than"),
        (lambda ring: b"1RLA" + ring[4:], "big-endian"),
        (lambda ring: b"text" + ring[4:], "does not begin as"),
        (lambda ring: ring[:104] + b"\x40" + ring[105:], "records of 64 bytes"),
    ],
)
def test_an_unreadable_ring_is_named(whylate, tmp_path, damage, cause):
    path = write_ring(tmp_path, "bad.1", stamps(3))
    path.write_bytes(damage(path.read_bytes()))
    refusal = whylate("info", tmp_path, status=2).stderr
    assert "bad.1.latrec" in refusal and cause in refusal

    write_ring(tmp_path, "good.2", stamps(3))
    (tmp_path / "unfinished.3.latrec.part").write_bytes(b"ALR1")
    result = whylate("info", tmp_path, "--json")
    assert json.loads(result.stdout)["records"] == 3
    assert "bad.1.latrec" in result.stderr and "unfinished" not in result.stderr


def test_one_file_is_an_input_too(whylate, tmp_path):
    path = write_ring(tmp_path, "gnb.1", stamps(3)).rename(tmp_path / "renamed")
    assert counts(whylate, path) == {"gnb": (3, 0, False)}
