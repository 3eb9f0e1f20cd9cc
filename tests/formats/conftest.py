"""What the tests of foreign formats ask of the command."""

import json
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench" / "formats"))  # foreign_traces


@pytest.fixture
def journeys(whylate):
    """journeys(input, flags...) gives every complete journey, slowest first."""

    def slowest_first(*arguments):
        messages = whylate.json("explain", *arguments, "--worst", 100_000)["messages"]
        return sorted(messages, key=lambda message: (-message["total_ns"], message["start_ns"]))

    return slowest_first


@pytest.fixture
def counts(whylate):
    """counts(input, flags...) gives the messages that are complete, dropped and incomplete."""

    def count(*arguments):
        summary = whylate.json("summary", *arguments)
        return summary["complete"], summary["dropped"], summary["incomplete"]

    return count


@pytest.fixture
def info(whylate):
    """info(input, flags...) gives the input's properties, and its warnings under "warnings"."""

    def describe(*arguments):
        result = whylate("info", *arguments, "--json")
        described = json.loads(result.stdout)
        return described | described["properties"] | {"warnings": result.stderr}

    return describe


@pytest.fixture
def records(whylate):
    def export(*arguments):
        text = whylate("export", *arguments, "--format", "jsonl", "-o", "-").stdout
        return [json.loads(line) for line in text.splitlines()]

    return export
