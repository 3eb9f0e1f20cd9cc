"""Switching and narrowing, at the start and while running, in one process and in several."""

import random

import pytest
from consume.producer_scripts import Producer, Script

pytestmark = pytest.mark.sanitized


def recorded(whylate, capture):
    lines = whylate("print", capture, "--line", "{event} {id}").stdout.splitlines()
    return [(event, int(id_)) for event, id_ in map(str.split, lines)]


def ids_of(records, event):
    return {id_ for name, id_ in records if name == event}


def is_sampled(id_, one_in):
    """SplitMix64, as docs/switching.md states it."""
    value = (id_ + 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31 <= (2**64 - 1) // one_in


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        ("l1.*, !*.hit", "l1.miss link"),
        ("!l1.*", "l2.hit link"),
        ("!*,l2.hit", "l2.hit link"),
        ("!link", "l1.hit l1.miss l2.hit"),
    ],
)
def test_patterns_at_the_start(whylate, build, tmp_path, patterns, kept):
    script = Script()
    for name in ("l1.hit", "l1.miss", "l2.hit"):
        script.stamp(script.event(name), 1)
    script.stamp(script.event("link", "child:u64", kind="link"), 1, 2)
    capture = script.record(build, tmp_path / "run", WHYLATE_EVENTS=patterns)
    assert [event for event, _ in recorded(whylate, capture)] == kept.split()
    assert whylate.json("info", capture)["lost"] == 0
    assert patterns in whylate("info", capture).stdout
    assert "recording was narrowed" in whylate("stats", capture).stderr


def test_one_in_n_takes_the_same_ids_in_every_process(whylate, build, tmp_path):
    for name in ("send", "receive"):
        script = Script()
        stage, note = script.event(name), script.event("load", kind="note")
        script.stamp(note, 1)
        for id_ in range(2000):
            script.stamp(stage, id_)
        script.record(build, tmp_path / "run", WHYLATE_ONE_IN="8")
    records = recorded(whylate, tmp_path / "run")
    expected = {id_ for id_ in range(2000) if is_sampled(id_, 8)}
    assert ids_of(records, "send") == ids_of(records, "receive") == expected
    assert 200 < len(expected) < 300 and 1 not in expected and records.count(("load", 1)) == 2


@pytest.mark.parametrize(
    "variables",
    [
        {"WHYLATE_ONE_IN": "4"},
        {"WHYLATE_ENTITIES": "ue=3,5-6"},
        {"WHYLATE_ENTITIES": "id=10-40,77"},
        {"WHYLATE_ENTITIES": "ue=0-4", "WHYLATE_ONE_IN": "2"},
    ],
)
def test_chosen_journeys_are_whole_and_others_leave_nothing(whylate, build, tmp_path, variables):
    """Packets fan out into blocks in another id space, and merge into frames by byte ranges."""
    script = Script()
    arrive, queue = script.event("arrive", "ue:u64"), script.event("queue")
    link = script.event("link", "child:u64", kind="link", child_space="block")
    code = script.event("code", space="block")
    ranges = ("channel:u64", "lo:u64", "hi:u64")
    held = script.event("held", *ranges, kind="range_held")
    carried = script.event("carried", *ranges, kind="range_carried", space="frame")
    air = script.event("air", space="frame")
    chance = random.Random(5)
    chosen = set()
    for id_ in range(600):
        ue = chance.randrange(10)
        is_entity = {
            "": True,
            "ue=3,5-6": ue in (3, 5, 6),
            "id=10-40,77": 10 <= id_ <= 40 or id_ == 77,
            "ue=0-4": ue <= 4,
        }[variables.get("WHYLATE_ENTITIES", "")]
        if is_entity and is_sampled(id_, int(variables.get("WHYLATE_ONE_IN", 1))):
            chosen.add(id_)
        script.stamp(arrive, id_, ue)
        script.stamp(queue, id_)
        script.stamp(held, id_, 1, id_ * 10, id_ * 10 + 10)
        for child in (2 * id_, 2 * id_ + 1):
            script.stamp(link, id_, child)
            script.stamp(code, child)
        if id_ % 3 == 2:
            script.stamp(carried, id_ // 3, 1, id_ * 10 - 20, id_ * 10 + 10)
            script.stamp(air, id_ // 3)
    records = recorded(whylate, script.record(build, tmp_path / "run", **variables))
    assert 20 < len(chosen) < 300
    assert ids_of(records, "arrive") == ids_of(records, "queue") == chosen
    assert ids_of(records, "code") == {2 * id_ + half for id_ in chosen for half in (0, 1)}
    assert ids_of(records, "air") == {id_ // 3 for id_ in chosen}


def test_a_program_carries_the_choice_to_another_process(whylate, build, tmp_path):
    capture, first, second = tmp_path / "run", Script(), Script()
    link, receive = first.event("link", "child:u64", kind="link"), second.event("receive")
    with (
        Producer(build, capture, WHYLATE_ONE_IN="3") as sender,
        Producer(build, capture, WHYLATE_ONE_IN="3") as receiver,
    ):
        for id_ in range(60):
            first.stamp(link, id_, 1000 + id_)
            second.say("choose", 1000 + id_, int(sender.run(first, ask=1000 + id_)))
            second.stamp(receive, 1000 + id_)
        receiver.run(second)
    expected = {1000 + id_ for id_ in range(60) if is_sampled(id_, 3)}
    assert ids_of(recorded(whylate, capture), "receive") == expected


def test_switching_while_running(whylate, build, tmp_path):
    capture, script = tmp_path / "run", Script()
    events = [script.event("a.x"), script.event("a.y", "note:text")]

    def stamp_all(*ids):
        for event in events:
            for id_ in ids:
                script.stamp(event, id_, "text")
        producer.run(script)

    with Producer(build, capture) as producer:
        stamp_all(1)
        shown = whylate("switch", capture, "--off", "a.*", "--on", "a.y").stdout
        assert "on:  a.y\noff: a.x\n" in shown
        events.append(script.event("a.later"))
        stamp_all(2)
        newcomer = Script()
        newcomer.stamp(newcomer.event("a.x"), 3)
        newcomer.stamp(newcomer.event("b"), 3)
        newcomer.record(build, capture)
        whylate("switch", capture, "--on", "a.x", "--entities", "id=5")
        stamp_all(4, 5)
        assert "such as ue=3" in whylate("switch", capture, "--entities", "7", status=2).stderr
        assert "matches 'c.*'" in whylate("switch", capture, "--all", "--off", "c.*").stderr
        stamp_all(6)
        script.say("switch", "events", "a.later")
        stamp_all(7)
    assert " ".join(f"{event}:{id_}" for event, id_ in recorded(whylate, capture)) == (
        "a.x:1 a.y:1 a.y:2 b:3 a.x:5 a.y:5 a.x:6 a.y:6 a.later:6 a.later:7"
    )
    assert "entities id=5" in whylate("info", capture).stdout
    assert "no program is recording" in whylate("switch", capture, "--all", status=2).stderr


def test_macros_obey_and_a_forked_child_inherits(whylate, build, tmp_path):
    capture, script = tmp_path / "run", Script()
    with Producer(build, capture, WHYLATE_ENTITIES="id=1-5") as producer:
        for words in (["macro", 1], ["macro", 9], ["fork"], ["macro", 2], ["macro", 9]):
            script.say(*words)
        producer.run(script)
        for id_, flag in ((3, "--off"), (4, "--on")):
            whylate("switch", capture, flag, "a.*")
            script.say("macro", id_)
            producer.run(script)
    assert [id_ for _, id_ in recorded(whylate, capture)] == [1, 2, 4]


def test_record_takes_the_settings_as_flags(whylate, build, tmp_path):
    def record(*flags, status=0):
        script = Script()
        event = script.event("a")
        for id_ in range(50):
            script.stamp(event, id_)
        command = ["record", "-fo", tmp_path / "run", *flags, build / "tests/scripted-producer"]
        return whylate(*command, input=script.take(), status=status).stderr

    record("--events", "a", "--entities", "id=0-29", "--one-in", 2)
    kept = ids_of(recorded(whylate, tmp_path / "run"), "a")
    assert kept == {id_ for id_ in range(30) if is_sampled(id_, 2)}
    assert 'matched "events b;' in record("--events", "b")
    assert "a whole number from 1" in record("--one-in", 0, status=2)


def test_a_bad_variable_is_reported_and_everything_is_recorded(whylate, program, tmp_path):
    script = Script()
    script.stamp(script.event("a"), 1)
    variables = {"WHYLATE_DIR": tmp_path / "run", "WHYLATE_ONE_IN": "1%"}
    result = program("tests/scripted-producer")(input=script.take(), env=variables)
    assert "WHYLATE_ONE_IN=1% is not understood" in result.stderr
    assert recorded(whylate, tmp_path / "run") == [("a", 1)]
