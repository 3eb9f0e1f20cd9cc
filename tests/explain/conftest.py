import itertools

import pytest


@pytest.fixture
def run(program, tmp_path):
    """run(lines) records a script of tests/record/script.c, and gives the capture's path."""
    numbers = itertools.count()

    def record(lines, **variables):
        capture = tmp_path / f"run-{next(numbers)}"
        text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
        program("tests/script")(input=text, env={"WHYLATE_DIR": capture, **variables})
        return capture

    return record
