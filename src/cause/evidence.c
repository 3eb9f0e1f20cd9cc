#include "cause/evidence.h"

#include "base/words.h"
#include "stream/builtin.h"

static void meet_evidence(struct wly_note *note, const struct whylate_event *event)
{
    for (enum wly_evidence_sort sort = 0; sort < WLY_EVIDENCE_SORTS; sort++) {
        if (strcmp(event->name, wly_evidence_events[sort].name) == 0) {
            note->sort = WLY_NOTE_EVIDENCE;
            note->evidence = sort;
        }
    }
    for (size_t i = 0; i < WLY_EVIDENCE_FIELDS; i++) {
        int field = whylate_event_find_field(event, wly_evidence_events->fields[i].name);
        bool is_text = field >= 0 && event->fields[field].type == WHYLATE_TYPE_TEXT;
        note->fields[i] = (int8_t)(is_text == (i >= WLY_EVIDENCE_NUMBERS) ? field : -1);
    }
}

const struct wly_note *wly_note_of(struct wly_notes *notes, const struct whylate_reader *reader,
                                   uint32_t event)
{
    struct wly_note *note = WLY_AT(&notes->by_event, event);
    if (note->is_known) {
        return note;
    }
    note->is_known = true;
    const struct whylate_event *described = whylate_reader_event(reader, event);
    const char *dot = strrchr(described->name, '.');
    if (described->kind != WHYLATE_KIND_NOTE || !dot) {
        return note;
    }
    if (wly_is_collectors(described)) {
        meet_evidence(note, described);
    } else if (strcmp(described->space, WLY_ACTIVITY_SPACE) == 0) {
        note->sort = strcmp(dot, ".begin") == 0 ? WLY_NOTE_ACTIVITY_BEGINS
                     : strcmp(dot, ".end") == 0 ? WLY_NOTE_ACTIVITY_ENDS
                                                : WLY_NOTE_OTHER;
        note->activity = described->name;
        note->activity_length = (size_t)(dot - described->name);
    }
    return note;
}

uint64_t wly_evidence_number(const struct wly_note *note, const struct whylate_record *record,
                             enum wly_evidence_field field)
{
    return note->fields[field] < 0 ? 0 : record->values[note->fields[field]];
}

const char *wly_evidence_text(const struct wly_note *note, const struct whylate_record *record,
                              enum wly_evidence_field field)
{
    return note->fields[field] < 0 ? "" : whylate_record_text(record, note->fields[field]);
}

enum wly_wait wly_wait_of(const char *call, const char *on, bool has_holder)
{
    if (!call || !*call || has_holder) {
        return WLY_WAITS_OTHERWISE;
    }
    if (wly_is_one_of(call, "poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2 "
                            "io_uring_enter")) {
        return WLY_WAITS_FOR_ANYTHING;
    }
    if (wly_is_one_of(call, "nanosleep clock_nanosleep")) {
        return WLY_WAITS_FOR_TIME;
    }
    bool is_on_a_file = on && *on == '/' && strncmp(on, "/dev/", 5) != 0;
    if (strcmp(call, "a page fault") == 0 || wly_is_one_of(call, "sync msync io_getevents") ||
        (is_on_a_file && !wly_is_one_of(call, "flock fcntl"))) {
        return WLY_WAITS_FOR_STORAGE;
    }
    return wly_is_one_of(call, "read readv recvfrom recvmsg recvmmsg accept accept4 futex "
                               "futex_waitv mq_timedreceive msgrcv")
               ? WLY_WAITS_FOR_INPUT
               : WLY_WAITS_OTHERWISE;
}
