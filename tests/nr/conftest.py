"""Running whylate-nr, and reading what it saves with the standard library."""

import csv
import itertools
import json
import math
from types import SimpleNamespace

import pytest

TEXT_COLUMNS = {"dir", "event", "status"}


def parse(column, text):
    if column in TEXT_COLUMNS:
        return text
    return json.loads(text) if text else math.nan


class Tables:
    """The CSV tables under one stem, as lists of rows with attributes."""

    def __init__(self, stem, result=None):
        self.stem = stem
        self.path = stem.with_suffix(".csv")
        self.capture = stem.with_suffix(".capture")
        self.result = result
        self.events = self.rows("")

    def rows(self, part):
        with open(f"{self.stem}{part}.csv", newline="") as file:
            return [
                SimpleNamespace(**{key: parse(key, text) for key, text in row.items()})
                for row in csv.DictReader(file)
            ]

    def of(self, *kinds, **equal):
        return [
            row
            for row in self.events
            if row.event in kinds and all(getattr(row, key) == equal[key] for key in equal)
        ]

    def blocks(self, **equal):
        return self.of("tb_new", "tb_retx", **equal)


def flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture(scope="session")
def nr(program):
    return program("bin/whylate-nr")


@pytest.fixture(scope="session")
def run(nr):
    """run(KEY=VALUE, ...) gives the program's JSON result."""
    return lambda **settings: nr.json(*flags(settings))


@pytest.fixture(scope="session")
def trace(nr, tmp_path_factory):
    """trace(FLAG, ..., KEY=VALUE, ...) gives the Tables of a run, which has a capture too."""
    folder = tmp_path_factory.mktemp("nr")
    numbers = itertools.count()

    def make(*arguments, **settings):
        stem = folder / f"run{next(numbers)}"
        outputs = ["--tables", stem, "--trace", stem.with_suffix(".capture")]
        return Tables(stem, nr.json(*arguments, *flags(settings), *outputs))

    return make


@pytest.fixture(scope="session")
def reference(trace):
    arguments = "--set control_step_ms=20 --snr-db 5,12,15,18 --message-bytes 2500 --steps 8"
    return trace(*arguments.split())


@pytest.fixture(scope="session")
def causes(whylate):
    """causes(INPUT, FRAME) gives the milliseconds of each cause, which must sum to the delay."""

    def explain(path, frame):
        (message,) = whylate.json("explain", path, "--id", frame)["messages"]
        (hop,) = message["hops"]
        assert sum(cause["ns"] for cause in hop["causes"]) == message["total_ns"]
        return {cause["cause"]: cause["ns"] / 1e6 for cause in hop["causes"] if cause["ns"]}

    return explain
