"""Kanata logs, read and written."""

import random

import pytest

pytestmark = pytest.mark.sanitized


def write_log(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [("Kanata", "0004"), *rows]))
    return path


def parse(path):
    """Each instruction's stages, lane 1 and end, by the format's description alone."""
    cycle, found, open_ids = 0, {}, {}
    for command, *words in (line.split("\t") for line in path.read_text().splitlines()[1:]):
        if command in ("C", "C="):
            cycle = int(words[0]) + (cycle if command == "C" else 0)
        elif command == "I":
            assert int(words[0]) == len(found)
            open_ids[words[0]] = found[int(words[1])] = [("I", cycle)]
        elif command == "R":
            open_ids.pop(words[0]).append(("R", words[2], cycle))
        else:
            open_ids[words[0]].append((command, *words[1:], cycle))
    assert not open_ids
    return {key: sorted(lines, key=str) for key, lines in found.items()}


def random_pipeline(seed, count=200):
    """The rows of a log, and each instruction's cycles in its stages and in stalls."""
    rng, timed, truth = random.Random(seed), [], {}
    for n in range(count):
        at, stalled, lengths = 2 * n, 0, []
        timed += [(at, "I", n, 1000 + n, 0), (at, "L", n, 0, f"add r{n}")]
        for stage in ["F", "Dc", "X", "Cm"]:
            timed.append((at, "S", n, 0, stage))
            stall = rng.choice([0, 0, 0, rng.randint(1, 30)])
            if stall:
                timed += [(at + 1, "S", n, 1, "stl"), (at + 1 + stall, "E", n, 1, "stl")]
            lengths.append(2 + stall)
            at, stalled = at + 2 + stall, stalled + stall
        flushed = rng.random() < 0.1
        timed.append((at, "R", n, n, int(flushed)))
        truth[str(1000 + n)] = None if flushed else (lengths, stalled)
    rows, cycle = [("C=", 50)], 0
    for at, *row in sorted(timed, key=lambda row: row[0]):
        rows += [("C", at - cycle), row] if at > cycle else [row]
        cycle = at
    return rows, truth


def test_the_published_sample(data, whylate, journeys, counts):
    sample = data / "kanata/kanata-sample-1.log"
    assert counts(sample) == (1, 1, 0)
    [retired] = journeys(sample)
    assert (retired["id"], retired["total_ns"]) == ("0", 2)
    assert [hop["to"] for hop in retired["hops"]] == ["F", "X", "retired"]
    assert "message 0 took 2 cycles" in whylate("explain", sample).stdout
    assert "CPU cycle" not in whylate("explain", sample).stdout


def test_stages_and_stalls_are_those_planted(tmp_path, whylate, journeys, counts):
    rows, truth = random_pipeline(1)
    log = write_log(tmp_path / "run.log", rows)
    flushed = list(truth.values()).count(None)
    assert counts(log) == (200 - flushed, flushed, 0)
    for message in journeys(log, "--cycle-hz", "5e8"):
        lengths, stalled = truth[str(message["id"])]
        assert [hop["ns"] for hop in message["hops"]] == [0, *(2 * n for n in lengths)]
        causes = [cause for hop in message["hops"] for cause in hop["causes"]]
        assert sum(cause["ns"] for cause in causes if cause["cause"] == "stl") == 2 * stalled
    assert whylate("summary", log, "--cycle-hz", "5e8").stderr == ""


def test_a_log_survives_an_export(tmp_path, whylate):
    log = write_log(tmp_path / "run.log", random_pipeline(2)[0])
    whylate("export", log, "-o", tmp_path / "out.kanata")
    assert parse(tmp_path / "out.kanata") == parse(log)


def test_gem5_is_exported_in_its_cycles(tmp_path, whylate):
    steps = ["decode:1500", "rename:2000", "dispatch:2500", "issue:4000", "complete:4500"]
    lines = ["fetch:1000:0x00400000:0:9:  ld\tx1", *steps, "retire:6000:store:0"]
    (tmp_path / "o3").write_text("".join(f"O3PipeView:{line}\n" for line in lines))
    whylate("export", tmp_path / "o3", "--format", "kanata", "-o", tmp_path / "out")
    [(number, found)] = parse(tmp_path / "out").items()
    assert number == 9
    assert {("L", "0", "ld x1", 2), ("S", "0", "issue", 8), ("R", "0", 12)} < set(found)


def test_damage_is_named_and_the_rest_is_read(tmp_path, counts, info):
    rows = [("C=", -1), ("I", 0, 0, 0), ("S", 5, 0, "F"), ("C", -3), ("C", 4), ("R", 0, 0, 0)]
    log = write_log(tmp_path / "run.log", [*rows, ("I", 1, 1, 0)])
    assert counts(log) == (1, 0, 1)
    warnings = info(log)["warnings"]
    assert "line 4 is skipped: its instruction has no I line" in warnings
    assert "line 5 is skipped: time goes back" in warnings
