"""Each kind of change between two schemas, from captures and from a saved file."""

import pytest
from consume.producer_scripts import Script

pytestmark = pytest.mark.sanitized

BYTES, STATE = "bytes:u64:B", "state:enum::idle,busy"


def capture_of(build, path, *events):
    script = Script()
    stream = script.stream("unit")
    for name, fields, options in events:
        event = script.event(name, *fields, **options)
        script.write(stream, 1, event, 0, *[0] * len(fields))
    return script.record(build, path)


@pytest.fixture(scope="module")
def released(whylate, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    capture = capture_of(build, folder / "run", ("rx", [BYTES, STATE], {}))
    (folder / "saved.json").write_text(whylate("schema", capture, "--json").stdout)
    return capture, folder / "saved.json"


@pytest.mark.parametrize(
    ("events", "breaks", "additions"),
    [
        ([("rx", [STATE, BYTES], {})], [], []),
        (
            [("rx", ["snr:f64", BYTES, STATE + ",lost"], {}), ("tx", [], {})],
            [],
            [
                "rx: field state gained the label lost=2",
                "rx: field snr is new",
                "tx: the event is new",
            ],
        ),
        ([("rx", ["bytes:f64:B", STATE], {})], ["rx: field bytes changed from u64 to f64"], []),
        (
            [("rx", ["bytes:u64:KiB", STATE], {})],
            ["rx: field bytes changed its unit from B to KiB"],
            [],
        ),
        ([("rx", [STATE], {})], ["rx: field bytes is gone"], []),
        (
            [("rx", [BYTES, "state:enum::idle,busy=5"], {})],
            ["rx: field state lost the label busy=1"],
            ["rx: field state gained the label busy=5"],
        ),
        ([("rx", [BYTES, STATE], {"kind": "note"})], ["rx: changed from a stage to a note"], []),
        (
            [("rx", [BYTES, STATE], {"space": "mac"})],
            ['rx: it is no longer in the id space ""'],
            [],
        ),
        (
            [("rx", [BYTES, STATE], {}), ("rx", [STATE], {})],
            ["rx: field bytes is missing from some of its probes"],
            [],
        ),
        (
            [("rx", [BYTES, STATE], {}), ("rx", ["bytes:text", STATE], {})],
            ["rx: field bytes changed from u64 to text"],
            [],
        ),
        (
            [("ack", [], {})],
            ["rx: the event is gone, or its probe did not run"],
            ["ack: the event is new"],
        ),
    ],
)
def test_changes(whylate, build, released, tmp_path, events, breaks, additions):
    later = capture_of(build, tmp_path / "run", *events)
    for before in released:
        found = whylate.json("schema", before, later, status=1 if breaks else 0)
        assert found == {"compatible": not breaks, "breaks": breaks, "additions": additions}


def test_the_listing_gives_types_units_and_labels(whylate, released):
    listing = whylate("schema", released[0]).stdout
    assert listing.split() == ["rx", "(stage)", "bytes", "u64", "B", "state", "enum", "idle,busy"]
    assert whylate("schema", released[1]).stdout == listing
