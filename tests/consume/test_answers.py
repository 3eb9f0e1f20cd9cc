"""What the commands say of dropped messages and of doubt, and what they refuse to guess at."""

import pytest
from consume.producer_scripts import Script

pytestmark = pytest.mark.sanitized

MS = 1_000_000


@pytest.fixture(scope="module")
def script():
    """Of 20 messages, 5 is dropped long after a stage, and 6 at a stage after two waits."""
    script = Script()
    rx, queue, tx, expire = (
        script.event(name, "n:u64") for name in ("rx", "queue", "tx", "expire")
    )
    timeout = script.event("timeout", kind="drop")
    grant, harq = (script.event(name, kind="cause") for name in ("grant", "harq"))
    unit = script.stream("unit")
    for id_ in range(20):
        start = (id_ + 1) * 100 * MS
        script.write(unit, start, rx, id_, 1)
        script.write(unit, start + 1 * MS, queue, id_, 1)
        if id_ == 5:
            script.write(unit, start + 41 * MS, timeout, id_)
        elif id_ == 6:
            script.write(unit, start + 31 * MS, grant, id_)
            script.write(unit, start + 41 * MS, harq, id_)
            script.write(unit, start + 41 * MS, expire, id_, 1)
            script.write(unit, start + 41 * MS, timeout, id_)
        else:
            script.write(unit, start + 2 * MS, tx, id_, 1)
    lines = script.take()
    return lambda build, capture, **variables: Script([lines]).record(build, capture, **variables)


@pytest.fixture(scope="module")
def run(script, build, tmp_path_factory):
    return script(build, tmp_path_factory.mktemp("answers") / "run")


def test_a_drop_long_after_the_last_stage_counts_in_its_life(whylate, run):
    said = whylate("explain", run, "--id", 5).stdout
    assert "dropped (timeout) after queue, 41 ms after it began" in said
    assert "After queue, 40 ms passed until unit dropped it" in said
    assert "not late" not in said
    assert ">until the drop 40 ms<" in whylate("plot", run, "--id", 5, "-o", "-").stdout


def test_the_causes_of_a_dropped_message_s_life_are_named(whylate, run):
    said = whylate("explain", run, "--id", 6).stdout
    assert "It took 41 ms to reach expire: grant 30 ms, harq 10 ms, cause unknown 1 ms." in said
    [row] = [line for line in said.splitlines() if line.startswith("  queue → expire")]
    assert "rare" in row


def test_nothing_late_is_said_of_complete_messages_only(whylate, run):
    for command in (["summary"], ["report", "-o", "-"]):
        assert "no complete message took more" in whylate(*command, run).stdout


def test_every_answer_tells_of_narrowed_recording(whylate, script, build, tmp_path):
    capture = script(build, tmp_path / "run", WHYLATE_ONE_IN="2")
    for command in (["summary"], ["check"], ["report", "-o", "-"]):
        assert "Recording was narrowed" in whylate(*command, capture).stdout


def test_a_filter_that_holds_back_the_reset_is_told_of(whylate, run, tmp_path):
    (tmp_path / "s.yaml").write_text("reset_on: [timeout, other]\nstatistics: {n: {event: rx}}")
    [dump] = whylate.json("stats", run, "-d", tmp_path / "s.yaml")["dumps"]
    assert dump["statistics"]["n"]["value"] == 13
    said = whylate("stats", run, "-d", tmp_path / "s.yaml", "--where", "n == 1").stderr
    assert "no record matched reset_on" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("print --id 3", "no flag --id, which is for explain"),
        ("summary --id=3", "no flag --id, which is for explain"),
        ("summary --json=false", "--json takes no value"),
        ("print -xn 3", "no flag -x"),
        ("stats . ./", "./ is given twice"),
        ("explain --id 3 --id 4", "--id is given twice"),
        ("report -o r.pdf", "the report is a web page"),
        ("stats -o s.parquet", "end the name in .txt, .json or .csv"),
        ("print -o p.csv", "use `whylate export`"),
        ("consume --text a --stats ./a", "two consumers write to ./a"),
        ("consume --period 1s --text a", "--period is for --stats"),
        ("consume --export a.csv --set no-causes=false", "no-causes takes no value"),
        ("consume --export a.csv --set Table=hops", "no setting 'Table'"),
        ("watch -o kept --deadline 0", "--deadline takes a duration above 0"),
    ],
)
def test_what_would_be_ignored_or_misread_is_refused(whylate, run, tmp_path, words, message):
    assert message in whylate(*words.split(), run, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
