"""Whatever a trace calls its stages, roles, fields and reasons, a terminal only shows it."""

import csv
import re
import unicodedata

import pytest

STEERING = "\nFORGED\x0c\x1b[2J\x7f\u0085\u009b31m\u2028\u202e\u2066\u200f"
DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
COMMANDS = [
    "summary",
    "summary --json",
    "explain",
    "explain --worst 3",
    "explain --id m40" + STEERING,
    "explain --id m90" + STEERING,
    "explain --id m95" + STEERING,
    "explain --json",
    "explain --from nothing",
    "info",
    "info --json",
    "print",
    "stats",
    "schema",
    "top",
    "check --budget max=1us",
    "export --format jsonl -o -",
]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Message 40 stalls its thread, 41 waits behind it, and 90 and 95 never end."""
    path = tmp_path_factory.mktemp("terminal") / "names.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time_us", "stage", "id", "thread", "label" + STEERING])
        free_us = 0
        for n in range(200):
            start_us = max(1000 * n + 5, free_us)
            free_us = start_us + (3000 if n == 40 else 10)
            stamps = [(1000 * n, "a", "p"), (start_us, "b", "w"), (free_us, "c", "w")]
            for time_us, *names in stamps[: {90: 1, 95: 2}.get(n, 3)]:
                stage, thread = (name + STEERING for name in names)
                label = ("slow" if n == 40 else "é") + STEERING
                writer.writerow([time_us, stage, f"m{n}{STEERING}", thread, label])
    return path


@pytest.mark.parametrize("command", COMMANDS, ids=[c.removesuffix(STEERING) for c in COMMANDS])
def test_names_stay_text(whylate, table, command):
    verb, *flags = command.split(" ")
    status = 1 if verb == "check" else 2 if "nothing" in flags else 0
    result = whylate(verb, table, *flags, status=status)
    said = result.stdout + result.stderr
    assert "FORGED" in said or verb == "check"
    assert not re.search(r"^\s*FORGED", said, re.MULTILINE)
    for character in set(said) - {"\n"}:
        assert unicodedata.category(character) not in ("Cc", "Cf", "Zl", "Zp")
        assert unicodedata.bidirectional(character) not in DIRECTIONS


def test_a_lone_message_takes_nothing_beyond_typical(whylate, data):
    trace = data / "spans/jaeger-hotrod.json"
    assert not any(hop["tail_share"] for hop in whylate.json("summary", trace)["hops"])
    assert "beyond typical" not in whylate("summary", trace).stdout
