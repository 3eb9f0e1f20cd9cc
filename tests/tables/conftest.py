"""Reading inputs through tests/print-records."""

import json

import pytest


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(program):
    """The event stream of some inputs; with `status=2`, the error. Other keywords are flags."""

    def read(*paths, status=0, **flags):
        settings = [f"{name.replace('_', '-')}={value}" for name, value in flags.items()]
        result = program("tests/print-records")(*paths, *settings, status=status)
        if status:
            return result.stderr
        stream = json.loads(result.stdout)
        # A capture also holds context switches and other evidence. 1 and 8 are links and loss.
        stream["records"] = [
            r
            for r in stream["records"]
            if r["kind"] in (1, 8) or not r["event"].startswith("whylate.")
        ]
        return stream

    return read
