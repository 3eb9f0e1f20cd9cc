#include "stream/builtin.h"

#include <whylate/read.h>

#include "base/memory.h"

static const struct whylate_field switch_fields[] = {
    [WHYLATE_SWITCH_STATE] = {.name = "state",
                              .type = WHYLATE_TYPE_ENUM,
                              .labels = "running,preempted,blocked,unknown,throttled"},
    [WHYLATE_SWITCH_CPU] = {.name = "cpu", .type = WHYLATE_TYPE_U64},
    [WHYLATE_SWITCH_FAULTS] = {.name = "page_faults", .type = WHYLATE_TYPE_U64},
    [WHYLATE_SWITCH_OTHER] = {.name = "preempted_by", .type = WHYLATE_TYPE_TEXT},
};

const struct whylate_event wly_switch_event = {.name = "whylate.switch",
                                               .kind = WHYLATE_KIND_SWITCH,
                                               .fields = switch_fields,
                                               .field_count = WLY_COUNT_OF(switch_fields)};

static const struct whylate_field evidence_fields[WLY_EVIDENCE_FIELDS] = {
    [WLY_EVIDENCE_PID] = {.name = "task_pid", .type = WHYLATE_TYPE_U64},
    [WLY_EVIDENCE_OTHER] = {.name = "other_tid", .type = WHYLATE_TYPE_U64},
    [WLY_EVIDENCE_CPU] = {.name = "cpu", .type = WHYLATE_TYPE_U64},
    [WLY_EVIDENCE_SINCE_NS] = {.name = "since_ns", .type = WHYLATE_TYPE_U64},
    [WLY_EVIDENCE_NS] = {.name = "span_ns", .type = WHYLATE_TYPE_U64},
    [WLY_EVIDENCE_LINE] = {.name = "source_line", .type = WHYLATE_TYPE_U64},
    [WLY_EVIDENCE_TASK] = {.name = "task", .type = WHYLATE_TYPE_TEXT},
    [WLY_EVIDENCE_FUNCTION] = {.name = "function", .type = WHYLATE_TYPE_TEXT},
    [WLY_EVIDENCE_FILE] = {.name = "source_file", .type = WHYLATE_TYPE_TEXT},
    [WLY_EVIDENCE_CALL] = {.name = "call", .type = WHYLATE_TYPE_TEXT},
    [WLY_EVIDENCE_ON] = {.name = "on", .type = WHYLATE_TYPE_TEXT},
    [WLY_EVIDENCE_STACK] = {.name = "stack", .type = WHYLATE_TYPE_TEXT},
};

#define EVIDENCE(event_name)                                                          \
    {                                                                                 \
        .name = (event_name), .kind = WHYLATE_KIND_NOTE, .space = WLY_EVIDENCE_SPACE, \
        .fields = evidence_fields, .field_count = WLY_EVIDENCE_FIELDS                 \
    }

const struct whylate_event wly_evidence_events[WLY_EVIDENCE_SORTS] = {
    [WLY_SEEN_WAITING] = EVIDENCE("whylate.waiting"),
    [WLY_SEEN_RUNNING] = EVIDENCE("whylate.running"),
    [WLY_SEEN_WAKING] = EVIDENCE("whylate.waking"),
    [WLY_SEEN_TURN] = EVIDENCE("whylate.turn"),
    [WLY_SEEN_STOLEN] = EVIDENCE("whylate.stolen"),
    [WLY_SEEN_UNCOUNTED] = EVIDENCE("whylate.uncounted"),
    [WLY_SEEN_RECORDING] = EVIDENCE("whylate.recording"),
};
