#include "base/waits.h"

#define WAIT_PREFIX "wait."
#define LINKS_EVENT "links"

static const char *const event_names[WLY_WAIT_CAUSE_COUNT] = {
    WAIT_PREFIX "own", WAIT_PREFIX "in_flight", WAIT_PREFIX "queued", WAIT_PREFIX "backpressure",
    WAIT_PREFIX "arbitration"};

static const struct whylate_field wait_fields[] = {
    {"since", WHYLATE_TYPE_U64, NULL, "the edge at which the wait began", NULL},
    {"until", WHYLATE_TYPE_U64, NULL, "the edge that ended it", NULL},
    {"link", WHYLATE_TYPE_I64, NULL, "the link whose head it was, or -1", NULL},
    {"on", WHYLATE_TYPE_I64, NULL, "the link that held it up; -1: none; -2: not shown", NULL},
    {"open", WHYLATE_TYPE_U64, NULL, "1 if it still waited when the trace ended", NULL},
    {"behind", WHYLATE_TYPE_U64, NULL, "the transaction ahead of it", NULL},
    {"activity", WHYLATE_TYPE_TEXT, NULL, "what the unit was doing", NULL},
};

const char *wly_wait_cause_name(enum wly_wait_cause cause)
{
    return event_names[cause] + strlen(WAIT_PREFIX);
}

struct whylate_event wly_wait_event(enum wly_wait_cause cause, enum wly_wait_detail detail,
                                    bool has_id, struct whylate_field fields[WLY_WAIT_DETAIL + 1])
{
    memcpy(fields, wait_fields, WLY_WAIT_DETAIL * sizeof *fields);
    fields[WLY_WAIT_DETAIL] = wait_fields[WLY_WAIT_DETAIL + (detail == WLY_DETAIL_ACTIVITY)];
    return (struct whylate_event){
        .name = event_names[cause],
        .kind = has_id ? WHYLATE_KIND_CAUSE : WHYLATE_KIND_NOTE,
        .fields = fields,
        .field_count = WLY_WAIT_DETAIL + (detail != WLY_DETAIL_NONE),
        .cause = wly_wait_cause_name(cause),
    };
}

static bool has_field(const struct whylate_event *event, uint32_t index,
                      const struct whylate_field *field)
{
    return index < event->field_count && event->fields[index].type == field->type &&
           strcmp(event->fields[index].name, field->name) == 0;
}

bool wly_is_wait(const struct whylate_event *event, enum wly_wait_cause *cause,
                 enum wly_wait_detail *detail)
{
    for (uint32_t i = 0; i < WLY_WAIT_DETAIL; i++) {
        if (!has_field(event, i, &wait_fields[i])) {
            return false;
        }
    }
    *detail = has_field(event, WLY_WAIT_DETAIL, &wait_fields[WLY_WAIT_DETAIL]) ? WLY_DETAIL_BEHIND
              : has_field(event, WLY_WAIT_DETAIL, &wait_fields[WLY_WAIT_DETAIL + 1])
                  ? WLY_DETAIL_ACTIVITY
                  : WLY_DETAIL_NONE;
    for (*cause = 0; *cause < WLY_WAIT_CAUSE_COUNT; ++*cause) {
        if (strcmp(event->name, event_names[*cause]) == 0) {
            return true;
        }
    }
    return false;
}

enum wly_link_step wly_link_step_of(const struct whylate_event *event)
{
    static const struct {
        const char *field, *ending;
        enum wly_link_step step;
    } steps[] = {
        {WLY_PORT_FIELD, ".offer", WLY_LINK_OFFERED},
        {WLY_PORT_FIELD, ".send", WLY_LINK_ENTERED},
        {WLY_PORT_FIELD, ".put", WLY_LINK_ENTERED},
        {WLY_PORT_FIELD, ".valid", WLY_LINK_VALID},
        {WLY_PORT_FIELD, ".withdrawn", WLY_LINK_WITHDRAWN},
        {WLY_PORT_FIELD, ".receive", WLY_LINK_LEFT},
        {WLY_PORT_FIELD, ".get", WLY_LINK_LEFT},
        {WLY_PORT_FIELD, ".transfer", WLY_LINK_LEFT},
        {WLY_FIFO_FIELD, ".refused", WLY_LINK_REFUSED},
        {WLY_FIFO_FIELD, ".write", WLY_LINK_ENTERED},
        {WLY_FIFO_FIELD, ".visible", WLY_LINK_INSIDE},
        {WLY_FIFO_FIELD, ".read", WLY_LINK_INSIDE},
        {WLY_FIFO_FIELD, ".output", WLY_LINK_INSIDE},
        {WLY_FIFO_FIELD, ".consume", WLY_LINK_LEFT},
    };
    const char *ending = strrchr(event->name, '.');
    for (size_t i = 0; ending && i < WLY_COUNT_OF(steps); i++) {
        const struct whylate_field field = {.name = steps[i].field, .type = WHYLATE_TYPE_U64};
        if (strcmp(ending, steps[i].ending) == 0 && has_field(event, 0, &field)) {
            return steps[i].step;
        }
    }
    return WLY_NOT_OF_A_LINK;
}

void wly_add_link_label(struct wly_bytes *labels, const char *name, uint64_t link)
{
    if (labels->count > 0) {
        wly_bytes_add_byte(labels, ',');
    }
    for (; *name; name++) {
        wly_bytes_add_byte(labels, *name == ',' || *name == '=' ? '_' : (unsigned char)*name);
    }
    wly_bytes_add_byte(labels, '=');
    wly_bytes_end_at(labels, wly_put_u64(wly_bytes_room(labels, WLY_NUMBER_BYTES), link));
}

struct whylate_event wly_links_event(const char *labels, struct whylate_field *field)
{
    *field = (struct whylate_field){.name = "link", .type = WHYLATE_TYPE_ENUM, .labels = labels};
    return (struct whylate_event){.name = LINKS_EVENT,
                                  .kind = WHYLATE_KIND_NOTE,
                                  .fields = field,
                                  .field_count = 1,
                                  .description = "never recorded; its labels name the links"};
}

bool wly_is_links_event(const struct whylate_event *event)
{
    return strcmp(event->name, LINKS_EVENT) == 0 &&
           has_field(event, 0, &(struct whylate_field){.name = "link", .type = WHYLATE_TYPE_ENUM});
}
