"""Captures with exact times, written as scripts for tests/record/script.c, and what hosts allow."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def open_folder(build):
    """A folder that any user can write to, with the programs that these tests run."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        for program in ("bin/whylate", "tests/troubled", "tests/planted"):
            shutil.copy(build / program, name)
        yield Path(name)


@pytest.fixture
def scripted(whylate, build, tmp_path):
    """scripted(rows) records rows of (thread, time in µs, verb, name, id, ...) in time order."""
    numbers = itertools.count()

    def record(rows):
        capture = tmp_path / f"run-{next(numbers)}"
        lines = [
            " ".join(map(str, (thread, 10**9 + round(us * 1000), *rest))) + "\n"
            for thread, us, *rest in sorted(rows, key=lambda row: row[1])
        ]
        flags = ["-q", "--no-switches", "--ring-size", "1M", "-o", capture]
        whylate("record", *flags, "--", build / "tests/script", input="".join(lines))
        return capture

    return record


@pytest.fixture
def table(tmp_path):
    """table(hops) saves a row of stage times for each (a to b, b to c) in ns."""
    numbers = itertools.count()

    def save(hops):
        path = tmp_path / f"times-{next(numbers)}.csv"
        lines = ["id,a_ns,b_ns,c_ns\n"]
        for number, (first, second) in enumerate(hops):
            start = 10**15 + number * 10**9
            lines.append(f"{number},{start},{start + first},{start + first + second}\n")
        path.write_text("".join(lines))
        return path

    return save
