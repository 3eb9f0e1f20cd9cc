"""Rules over a small table of events, whose right records are written out here."""

import pytest

pytestmark = pytest.mark.sanitized

STAGE, LINK, DROP, DISCARD, NOTE, _, HELD, CARRIED = range(8)
FIRST, END = 1, 3

EVENTS = """time_us,event,thread,request,conn,status,offset,bytes
1,accept,main,7,a,,0,100
2,tick,main,,,,,
3,accept,main,7,b,,100,50
4,db_read,io,7,a,200,,
5,db_write,io,7,b,503,,
6,segment,io,,,,80,40
"""


@pytest.fixture
def apply(read, save):
    def apply(rules, events=EVENTS, **flags):
        return read(save(events), rules=save(rules, "rules.yaml"), **flags)

    return apply


def rows(stream, *keys):
    return [tuple(record[key] for key in keys) for record in stream["records"]]


def test_the_first_rule_that_applies_decides(apply):
    stream = apply("""
        rules:
          - {event: accept, as: first, id: [request, conn], space: web}
          - {event: db_*, when: {status: [5??, 404]}, as: drop, name: "error {status}",
             id: [request, conn], space: web}
          - {event: db_*, when: {status: 0xC8, $role: io}, as: end, id: [request, conn], space: web}
          - {event: [tick, accept], id: request}
        """)
    assert rows(stream, "event", "id", "kind", "place", "space") == [
        ("accept", "7/a", STAGE, FIRST, "web"),
        ("tick", "0", NOTE, 0, ""),
        ("accept", "7/b", STAGE, FIRST, "web"),
        ("db_read", "7/a", STAGE, END, "web"),
        ("error 503", "7/b", DROP, 0, "web"),
        ("segment", "0", NOTE, 0, ""),
    ]
    assert stream["records"][4]["fields"] == {
        "thread": "io",
        "request": 7,
        "conn": "b",
        "status": 503,
    }
    assert stream["records_unmatched_by_rules"] == "1"
    (warning,) = stream["warnings"]
    assert 'rules.yaml:7: this rule never applies: its event has no field "request"' in warning


def test_links_and_ranges(apply):
    stream = apply("""
        others: nothing
        rules:
          - event: accept
            when: {conn: a}
            id: request
            holds: {channel: 3, from: offset, length: bytes}
            child: {id: bytes, space: lower}
          - event: segment
            id: 9
            parent: 1
            carries: {channel: 3, from: offset, to: 120}
        """)
    assert rows(stream, "kind", "id", "child_space", "fields") == [
        (STAGE, "7", "", {"thread": "main", "request": 7, "conn": "a", "offset": 0, "bytes": 100}),
        (HELD, "7", "", {"channel": 3, "lo": 0, "hi": 100}),
        (LINK, "7", "lower", {"child": 100, "child_generation": 0}),
        (LINK, "1", "", {"child": 9, "child_generation": 0}),
        (CARRIED, "9", "", {"channel": 3, "lo": 80, "hi": 120}),
        (STAGE, "9", "", {"thread": "io", "offset": 80, "bytes": 40}),
    ]


PUBLISHING = """time_us,event,thread,handle,topic_name,sent_at,taken
1,publisher_init,a,5,/scan,,
10,publish,a,5,,900,
12,callback_start,b,,,,
13,take,b,,,900,0
14,take,b,,,900,1
15,callback_start,b,,,,
16,callback_start,b,,,,
20,publish,a,5,,900,
21,take,c,,,900,1
25,callback_start,c,,,,
"""


def documented_example(request):
    page = (request.config.rootpath / "docs" / "rules.md").read_text()
    return page.split("```yaml")[2].split("```")[0]


def test_the_documented_example_follows_reused_values(apply, request):
    stream = apply(documented_example(request), PUBLISHING)
    parents = {str(r["fields"]["child"]): r["id"] for r in stream["records"] if r["kind"] == LINK}
    stages = [
        (r["ns"] // 1000, r["event"], parents.get(r["id"], r["id"]))
        for r in stream["records"]
        if r["kind"] == STAGE
    ]
    assert stages == [
        (10, "publish /scan", "1"),
        (14, "take", "1"),
        (15, "callback_start", "1"),
        (20, "publish /scan", "2"),
        (21, "take", "2"),
        (25, "callback_start", "2"),
    ]
    assert stream["warnings"] == []


def test_new_ids_keep_clear_of_the_inputs_own(apply):
    stream = apply(
        "rules: [{event: a, id: n}, {event: b, id: $new}]", "t_ns,event,n\n1,a,1\n2,b,\n3,a,2\n"
    )
    assert len({record["id"] for record in stream["records"]}) == 3


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{event: acept, id: request}", 'did you mean "accept"'),
        ("{event: accept, when: {conn: z}}", "`when` never holds"),
        ("{event: tick, id: 'm[1]', remember: {'m[2]': 1}}", 'nothing remembered in "m"'),
        ("{event: segment}", "an earlier rule takes all"),
    ],
)
def test_a_rule_that_never_applies_says_why(apply, rule, message):
    (warning,) = apply(f"rules:\n- {{event: segment}}\n- {rule}\n")["warnings"]
    assert "rules.yaml:3" in warning
    assert message in warning


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{event: a, ids: x}", "id"),
        ("{id: x}", "names no event"),
        ("{event: a, as: last}", "first"),
        ("{event: a, id: $thread}", "$tid"),
        ("{event: a, id: 'm[x'}", "lacks its ]"),
        ("{event: a, id: 'x, y'}", "as a list"),
        ("{event: a, id: 'm[x]'}", 'no rule remembers anything in "m"'),
        ("{event: a, name: 'a {x'}", "never closed"),
        ("{event: a, holds: {from: x}}", "either `to` or `length`"),
        ("{event: a, remember: {x: y}}", "TABLE[KEY]"),
        ("{event: a, id: '" + "m[" * 50 + "'}", "nested"),
    ],
)
def test_a_mistake_names_its_line(apply, rule, message):
    error = apply(f"rules:\n- {rule}\n", status=2)
    assert "rules.yaml:2: " in error
    assert message in error
