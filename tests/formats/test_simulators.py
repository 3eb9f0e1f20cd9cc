"""gem5's O3PipeView output and Chronon's log directories."""

import gzip
import math

import foreign_traces as traces
import pytest

pytestmark = pytest.mark.sanitized


def test_o3_instructions(data, journeys, counts, whylate):
    path = data / "gem5/o3pipeview-riscv.out"
    cells = [line.split(":") for line in path.read_text().splitlines()]
    expected = {
        fetch[5]: int(retire[2]) // 1000 - int(fetch[2]) // 1000
        for fetch, retire in zip(cells[::7], cells[6::7], strict=True)
        if retire[2] != "0"
    }
    assert {message["id"]: message["total_ns"] for message in journeys(path)} == expected
    assert counts(path) == (135, 63, 0)
    squashed = next(fetch[5] for fetch in cells[::7] if fetch[5] not in expected)
    assert whylate.json("explain", path, "--id", squashed)["messages"][0]["status"] == "dropped"


def test_o3_stays_in_order_over_many_reads(tmp_path, journeys):
    retired = traces.write_o3(tmp_path / "o3", 30_000)
    messages = journeys(tmp_path / "o3", "--tick-hz", "1e9")
    assert [(m["total_ns"], m["flags"]) for m in messages] == [(8000, [])] * retired


def test_o3_damage_costs_only_its_instruction(tmp_path, info):
    path = tmp_path / "o3"
    traces.write_o3(path, 70)
    lines = path.read_text().splitlines(keepends=True)
    lines[9] = "O3PipeView:rename:x\n"
    lines[30:30] = ["  1500: system.cpu: another debug flag\n"]
    del lines[38]
    path.write_text("".join(lines)[:-12])
    described = info(path)
    assert described["instructions"] == "7"
    for words in ("line 10 is", "line 39 is", "line 70 is skipped: the file is cut short"):
        assert words in described["warnings"]


def test_chronon_times_are_exact_and_causes_are_worked_out(tmp_path, journeys):
    writer, reader = traces.chronon_rows(3000, stall_at=1500)
    traces.write_chronon_logs(tmp_path, writer, reader)
    written = {row[3]: math.floor(row[0] * traces.WRITE_PERIOD * 10**9) for row in writer}
    expected = {
        str(row[3]): math.floor((traces.READ_PHASE + row[0] * traces.READ_PERIOD) * 10**9)
        - written[row[3]]
        for row in reader
        if row[1] == "fifo.consume"
    }
    messages = {message["id"]: message for message in journeys(tmp_path)}
    assert {id: message["total_ns"] for id, message in messages.items()} == expected
    assert not any(message["flags"] for message in messages.values())
    assert messages["1500"]["verdict"]["cause"] == "backpressure"
    assert [messages["1502"]["verdict"][key] for key in ("cause", "behind")] == ["queued", "1501"]
    assert messages["7"]["hops"][0]["causes"][0]["cause"] == "synchronizer"


def test_chronon_transaction_through_two_fifos(tmp_path, journeys):
    writer, reader = traces.chronon_rows(1)
    names = ["write", "visible", "read", "output", "consume"]
    reader.append((20, "fifo.write", 1, 1, 5))
    writer += [(c, f"fifo.{n}", 1, 1, 5) for c, n in zip((30, 31, 31, 32), names[1:], strict=True)]
    traces.write_chronon_logs(tmp_path, writer, reader)
    (message,) = journeys(tmp_path)
    stages = [f"fifo{fifo}.{name}" for fifo in (0, 5) for name in names]
    assert [hop["to"] for hop in message["hops"]] == stages[1:]


def test_chronon_gaps_damage_and_missing_ends(tmp_path, info):
    traces.write_chronon(tmp_path, 500)
    log = tmp_path / "text-domain-lts.log"
    lines = log.read_text().splitlines(keepends=True)
    lines[50] = "oops\n"
    log.unlink()
    log.with_suffix(".log.gz").write_bytes(
        gzip.compress("".join(lines[:20] + lines[23:-5]).encode())
    )
    described = info(tmp_path)
    assert (described["records"], described["lost"]) == (500 - 9, 4)
    assert "text-domain-lts.log.gz: line 48 is skipped" in described["warnings"]
    assert "counts 5 events that are missing" in described["warnings"]


def test_chronon_refusals_name_the_remedy(tmp_path, whylate):
    traces.write_chronon(tmp_path, 10)
    for name in ("text-domain-sm.log", "clock-manifest.json"):
        assert "give the directory" in whylate("info", tmp_path / name, status=2).stderr
    (tmp_path / "text-domain-sm.log").unlink()
    assert "text-domain-sm.log is missing" in whylate("info", tmp_path, status=2).stderr
    manifest = tmp_path / "clock-manifest.json"
    manifest.write_text(manifest.read_text().replace('"period_num":1', '"period_num":0'))
    assert "clock-manifest.json:1" in whylate("info", tmp_path, status=2).stderr


def test_chronon_logs_of_our_own_simulator_explain_like_its_capture(
    tmp_path, program, whylate, journeys
):
    capture, logs = tmp_path / "capture", tmp_path / "logs"
    clocks = ["--write-hz", 1_326_000_000, "--read-hz", 914_000_000, "--read-phase-ps", 137]
    program("examples/cdc")(
        *clocks, "--depth", 8, "--stages", 2, "--batches", 3000, "--trace", capture
    )
    whylate("export", capture, "--format", "chronon", "-o", logs)

    def hops(path):
        messages = journeys(path, "--from", "fifo.write")
        return {
            m["id"]: [(hop["to"], hop["ns"], hop["causes"]) for hop in m["hops"]] for m in messages
        }

    assert len(hops(logs)) > 500
    assert hops(logs) == hops(capture)
