#include "base/memory.h"
#include "present/chain.h"
#include "present/json.h"
#include "present/stalls.h"

static void write_count(struct wly_json *json, const char *key, uint64_t count)
{
    if (count) {
        wly_json_u64(json, key, count);
    } else {
        wly_json_text(json, key, NULL);
    }
}

static void write_field(struct wly_json *json, const struct whylate_field *field,
                        const struct whylate_record *record, int index)
{
    size_t length = 0;
    const char *label = field->type == WHYLATE_TYPE_ENUM
                            ? whylate_field_label(field, (int64_t)record->values[index], &length)
                            : NULL;
    if (label) {
        char *text = wly_format_text("%.*s", (int)length, label);
        wly_json_text(json, field->name, text);
        free(text);
    } else if (field->type == WHYLATE_TYPE_TEXT) {
        wly_json_text(json, field->name, whylate_record_text(record, index));
    } else if (field->type == WHYLATE_TYPE_F64) {
        wly_json_f64(json, field->name, whylate_record_f64(record, index));
    } else if (field->type == WHYLATE_TYPE_U64) {
        wly_json_u64(json, field->name, record->values[index]);
    } else {
        wly_json_i64(json, field->name, (int64_t)record->values[index]);
    }
}

/* Of fields with one name, the latest is given. */
void wly_json_fields(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                     const struct whylate_record *const *records, size_t count)
{
    wly_json_begin_object(json, key);
    for (size_t i = 0; i < count; i++) {
        const struct whylate_event *event =
            whylate_reader_event(analysis->reader, records[i]->event);
        for (int n = 0; n < (int)event->field_count; n++) {
            bool is_given = whylate_event_find_field(event, event->fields[n].name) == n;
            for (size_t later = i + 1; is_given && later < count; later++) {
                is_given = whylate_event_find_field(
                               whylate_reader_event(analysis->reader, records[later]->event),
                               event->fields[n].name) < 0;
            }
            if (is_given) {
                write_field(json, &event->fields[n], records[i], n);
            }
        }
    }
    wly_json_end_object(json);
}

static void write_shares(struct wly_json *json, const char *key, const struct whylate_share *shares,
                         size_t count)
{
    wly_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "name", shares[i].name);
        if (shares[i].pid) {
            wly_json_i64(json, "pid", shares[i].pid);
        }
        wly_json_f64(json, "share", shares[i].share);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

void wly_json_step(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                   const struct whylate_step *step)
{
    static const char *const ties[] = {NULL,     "ahead", "beneath",  "holder",
                                       "sender", "waker", "receiver", "timing"};
    if (!step) {
        wly_json_text(json, key, NULL);
        return;
    }
    wly_json_begin_object(json, key);
    wly_json_text(json, "role", step->role);
    wly_json_text(json, "cause", whylate_cause_name(analysis->explainer, step->cause));
    wly_json_u64(json, "ns", step->ns);
    wly_json_text(json, "function", step->function);
    wly_json_text(json, "file", step->file);
    write_count(json, "line", step->line);
    wly_json_text(json, "call", step->call);
    wly_json_text(json, "on", step->on);
    if (step->has_id) {
        wly_json_id(json, "id", analysis, step->id);
    } else {
        wly_json_text(json, "id", NULL);
    }
    wly_json_text(json, "tie", ties[step->tie]);
    write_count(json, "pid", (uint64_t)step->pid);
    write_count(json, "tid", (uint64_t)step->tid);
    wly_json_text(json, "activity", step->activity);
    wly_json_text(json, "stack", step->stack);
    if (step->clock) {
        wly_json_stall(json, analysis, step);
    }
    if (step->shared_by) {
        wly_json_u64(json, "shared_by", step->shared_by);
    }
    if (step->wait_ns) {
        wly_json_u64(json, "wait_ns", step->wait_ns);
        wly_json_bool(json, "may_have_waited_more", step->may_have_waited_more);
    }
    if (step->also_on) {
        wly_json_u64(json, "also_on", step->also_on);
    }
    if (step->may_be_usual) {
        wly_json_bool(json, "may_be_usual", true);
    }
    if (step->may_be_awaiting) {
        wly_json_bool(json, "may_be_awaiting", true);
    }
    if (step->lacks_samples) {
        wly_json_bool(json, "lacks_samples", true);
    }
    if (step->running_ns) {
        wly_json_u64(json, "running_ns", step->running_ns);
    }
    if (step->function_count) {
        write_shares(json, "functions", step->functions, step->function_count);
    }
    if (step->preemptions) {
        wly_json_u64(json, "preemptions", step->preemptions);
        write_shares(json, "tasks", step->tasks, step->task_count);
    }
    if (step->record_count) {
        wly_json_fields(json, "fields", analysis, step->records, step->record_count);
    }
    wly_json_end_object(json);
}

void wly_json_chain(struct wly_json *json, const struct wly_analysis *analysis,
                    const struct whylate_journey *journey)
{
    static const char *const endings[] = {"edge", "work", "sleep", "io", "deadlock"};
    const struct whylate_step *root = wly_root_of(journey);
    wly_json_begin_array(json, "chain");
    for (size_t i = 0; i < journey->chain_count; i++) {
        wly_json_step(json, NULL, analysis, &journey->chain[i]);
    }
    wly_json_end_array(json);
    wly_json_step(json, "root", analysis, root);
    wly_json_text(json, "ends_at", endings[root ? root->ending : WHYLATE_ENDS_AT_EDGE]);
}
