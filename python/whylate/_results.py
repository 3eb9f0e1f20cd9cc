"""The keys of summaries and explanations, which are those of the commands' JSON."""

from typing import Any, TypedDict


class Distribution(TypedDict):
    count: int
    min_ns: int
    p50_ns: int
    p90_ns: int
    p99_ns: int
    p999_ns: int
    max_ns: int
    mean_ns: float


class CauseTime(TypedDict):
    cause: str
    ns: int


# "from" is a keyword, so it cannot be declared in a class.
Stages = TypedDict("Stages", {"from": str, "to": str})


class HopSummary(Stages, Distribution):
    occurrence: int
    tail_share: float
    causes: list[CauseTime]


class Doubt(TypedDict):
    name: str
    severity: str
    count: int
    finding: str
    remedy: str


class Kind(TypedDict):
    first_stage: str
    typical_ns: int
    late_ns: int
    late: int
    total: Distribution
    hops: list[HopSummary]


class Gap(TypedDict):
    first_stage: str
    stream: str
    before: str | None
    start_ns: int
    ns: int
    missed: int
    id: str
    late_ns: int
    chain: list[dict[str, Any]]
    root: dict[str, Any] | None
    ends_at: str


class Period(TypedDict):
    first_stage: str
    stream: str | None
    period_ns: int
    given_ns: int | None
    cycles: int
    missed: int
    longest_gap_ns: int
    jitter: Distribution
    lateness: Distribution
    from_due: Distribution | None
    gaps: list[Gap]


class Summary(TypedDict):
    messages: int
    complete: int
    dropped: int
    incomplete: int
    records: int
    lost: int
    flagged: dict[str, int]
    first_stages: list[str]
    end_stages: list[str]
    total: Distribution
    hops: list[HopSummary]
    tail_causes: list[dict[str, Any]]
    unfinished: list[dict[str, Any]]
    kinds: list[Kind]
    doubts: list[Doubt]
    late_ns: int
    late: int
    late_examined: int
    incidents: list[dict[str, Any]]
    telling_fields: list[dict[str, Any]]
    roots: list[dict[str, Any]]
    lost_switches: int
    periods: list[Period]
    deadlocks: list[dict[str, Any]]
    standstills: list[dict[str, Any]]


class Hop(Stages):
    ns: int
    typical_ns: int
    branch: str
    stream: str
    causes: list[CauseTime]


class Verdict(Stages):
    excess_ns: int
    cause: str
    cause_ns: int
    behind: str | None


class Message(TypedDict):
    id: str
    status: str
    flags: list[str]
    doubts: list[str]
    start_ns: int
    total_ns: int
    typical_ns: int
    late: bool
    first_stage: str | None
    last_stage: str | None
    drop_reason: str | None
    hops: list[Hop]
    verdict: Verdict | None


class Explanation(TypedDict):
    messages: list[Message]
    gaps: list[Gap]
    complete: int
    dropped: int
    incomplete: int
    lost: int
    doubts: list[Doubt]
    deadlocks: list[dict[str, Any]]
    standstills: list[dict[str, Any]]
