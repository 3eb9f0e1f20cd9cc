#include <inttypes.h>

#include "base/harmless.h"
#include "base/memory.h"
#include "base/units.h"
#include "cause/step.h"
#include "format/clock.h"
#include "present/chain.h"

#define MAX_NAMED_CALLERS 4U
#define MAX_NAMED_FIELDS 4U
#define LEAST_NAMED_SHARE 0.05

/* The collector looks at a thread about a millisecond after it is due. */
#define SURELY_SEEN_NS 3000000U

static bool is_futex(const struct whylate_step *step)
{
    return step->call && step->on && strcmp(step->call, "futex") == 0;
}

static const char *innermost_frame(const char *stack)
{
    const char *last = strrchr(stack, ';');
    return last ? last + 1 : stack;
}

/* `lead` comes before the first part, if there is one. */
static void write_place_after(FILE *out, const char *lead, const struct whylate_step *step)
{
    bool has_call = step->call && !is_futex(step);
    if (is_futex(step)) {
        wly_print(out, "%s waiting for %s", lead, step->on);
    } else if (has_call) {
        bool has_file = step->on && step->on != step->activity;
        wly_print(out, "%s in %s%s%s", lead, step->call, has_file ? " on " : "",
                  has_file ? step->on : "");
    }
    if (step->also_on) {
        wly_print(out, " and %u other%s", step->also_on, step->also_on > 1 ? "s" : "");
    }
    if (step->stack) {
        wly_print(out, "%s %s %s", step->call ? "," : lead, has_call ? "from" : "in",
                  innermost_frame(step->stack));
    }
}

void wly_write_place(FILE *out, const struct whylate_step *step)
{
    bool has_share = step->wait_ns && (step->call || step->stack);
    if (has_share) {
        wly_print(out, ", %s%s of it", step->may_have_waited_more ? "at least " : "",
                  wly_duration(step->wait_ns).text);
    }
    write_place_after(out, has_share ? "" : ",", step);
}

static void write_value(FILE *out, const struct whylate_field *field,
                        const struct whylate_record *record, int index)
{
    size_t length = 0;
    const char *label = field->type == WHYLATE_TYPE_ENUM
                            ? whylate_field_label(field, (int64_t)record->values[index], &length)
                            : NULL;
    if (label) {
        wly_print(out, "%.*s", (int)length, label);
    } else if (field->type == WHYLATE_TYPE_TEXT) {
        wly_print(out, "%s", whylate_record_text(record, index));
    } else if (field->type == WHYLATE_TYPE_F64) {
        wly_print(out, "%g", whylate_record_f64(record, index));
    } else if (field->type == WHYLATE_TYPE_U64) {
        wly_print(out, "%" PRIu64, record->values[index]);
    } else {
        wly_print(out, "%" PRId64, (int64_t)record->values[index]);
    }
}

/* Words say more of a message than numbers do, so they come first. */
void wly_write_fields(FILE *out, const struct wly_analysis *analysis,
                      const struct whylate_step *step)
{
    unsigned count = 0;
    for (size_t i = 0; i < 2 * step->record_count; i++) {
        const struct whylate_record *record =
            step->records[i < step->record_count ? i : i - step->record_count];
        const struct whylate_event *event = whylate_reader_event(analysis->reader, record->event);
        for (int n = 0; n < (int)event->field_count && count < MAX_NAMED_FIELDS; n++) {
            if ((event->fields[n].type >= WHYLATE_TYPE_ENUM) == (i < step->record_count)) {
                wly_print(out, "%s%s=", count++ ? ", " : " (", event->fields[n].name);
                write_value(out, &event->fields[n], record, n);
            }
        }
    }
    fputs(count ? ")" : "", out);
}

void wly_write_step(FILE *out, const struct wly_analysis *analysis, const struct whylate_step *step)
{
    const char *cause = whylate_cause_name(analysis->explainer, step->cause);
    struct wly_words time = wly_duration(step->ns);
    if (step->cause == WHYLATE_CAUSE_UNKNOWN) {
        wly_print(out, "took %s", time.text);
    } else if (step->cause == WHYLATE_CAUSE_STOLEN) {
        wly_print(out, "lost %s to the hypervisor", time.text);
    } else if (step->cause == WHYLATE_CAUSE_AWAITING) {
        wly_print(out, "was awaiting something for %s", time.text);
    } else if (step->cause < WHYLATE_CAUSE_UNKNOWN || step->cause == WHYLATE_CAUSE_THROTTLED) {
        wly_print(out, "was %s for %s", cause, time.text);
    } else {
        wly_print(out, "spent %s on %s", time.text, cause);
    }
    wly_write_place(out, step);
}

static void write_tie(FILE *out, const struct wly_analysis *analysis,
                      const struct whylate_step *step)
{
    static const char *const ties[] = {[WHYLATE_TIE_HOLDER] = "held it",
                                       [WHYLATE_TIE_SENDER] = "had not yet handed it over",
                                       [WHYLATE_TIE_WAKER] = "ended that wait"};
    if (step->tie <= WHYLATE_TIE_BENEATH) {
        wly_print(out, "\nIn that time %s ", step->role);
        wly_write_step(out, analysis, step);
        fputc('.', out);
        return;
    }
    wly_print(out, "\n%s", step->role ? step->role : "A thread");
    if (step->pid && step->pid != step[-1].pid) {
        wly_print(out, " (pid %" PRId64 ")", step->pid);
    }
    bool is_joined =
        step->tie == WHYLATE_TIE_HOLDER && step[-1].on && strcmp(step[-1].on, WLY_ON_A_JOIN) == 0;
    wly_print(out, " %s", is_joined ? "had not yet ended" : ties[step->tie]);
    if (step->has_id && step->tie != WHYLATE_TIE_SENDER) {
        char buffer[WHYLATE_ID_TEXT_BYTES];
        wly_print(out, " while it served message %s",
                  whylate_reader_id_text(analysis->reader, step->id, buffer));
        wly_write_fields(out, analysis, step);
    }
    if (step->activity) {
        wly_print(out, " during %s", step->activity);
    }
    if (step->cause == WHYLATE_CAUSE_UNKNOWN) {
        fputs("; what it did was not recorded.", out);
        return;
    }
    fputs(", and ", out);
    wly_write_step(out, analysis, step);
    fputc('.', out);
}

static void write_callers(FILE *out, const char *stack)
{
    const char *end = innermost_frame(stack);
    unsigned count = 0;
    for (; end > stack && count < MAX_NAMED_CALLERS; count++) {
        const char *start = --end;
        while (start > stack && start[-1] != ';') {
            start--;
        }
        fputs(count ? " ← " : "\nCalled from ", out);
        wly_print(out, "%.*s", (int)(end - start), start);
        end = start;
    }
    fputs(!count ? "" : end > stack ? " ← ..." : ".", out);
}

static void write_shares(FILE *out, const struct whylate_share *shares, size_t count)
{
    for (size_t i = 0; i < count && (!i || shares[i].share >= LEAST_NAMED_SHARE); i++) {
        wly_print(out, "%s%s", i ? ", " : "", shares[i].name);
        if (shares[i].pid) {
            wly_print(out, " (pid %" PRId64 ")", shares[i].pid);
        }
        wly_print(out, " %.0f%%", 100 * shares[i].share);
    }
}

/* A thread that works long is preempted often, and it is then the work that needs mending. */
static void write_lack_of_cpu(FILE *out, const struct whylate_journey *journey,
                              const struct whylate_step *root)
{
    if (root->preemptions) {
        wly_print(out, "\nIt was preempted %s%s",
                  root->preemptions > 1 ? wly_count(root->preemptions).text : "once",
                  root->preemptions > 1 ? " times" : "");
        fputs(root->task_count ? ", and the CPU went to " : "", out);
        write_shares(out, root->tasks, root->task_count);
        double seen = 0;
        for (size_t i = 0; i < root->task_count; i++) {
            seen += root->tasks[i].share;
        }
        bool is_cut = root->task_count == WLY_MAX_SHARES;
        fputs(seen < 0.5 && !is_cut
                  ? ".\nWho had the CPU for most of that was not seen: turns under 100 µs are not "
                    "recorded, and only root sees the tasks of other programs."
                  : ".",
              out);
    } else if (root->cause == WHYLATE_CAUSE_THROTTLED) {
        fputs(
            "\nIt had spent its CPU budget: a cgroup's quota, or its deadline or real-time share.",
            out);
    }
    const struct whylate_hop *hop = journey->verdict.hop;
    bool has_grown = root->running_ns / 2 > hop->typical_ns &&
                     root->running_ns > WLY_MIN(root->ns / 10, WLY_NS_PER_MS);
    if (root == journey->chain && !hop->is_rare && !journey->verdict.other_branch && has_grown) {
        wly_print(out,
                  "\nIts own work had grown: it ran for %s, and the whole hop typically takes %s.",
                  wly_duration(root->running_ns).text, wly_duration(hop->typical_ns).text);
    } else if (root->running_ns > root->ns / 10) {
        wly_print(out, "\nIt also ran for %s.", wly_duration(root->running_ns).text);
    }
}

void wly_write_chain(FILE *out, const struct wly_analysis *analysis,
                     const struct whylate_journey *journey, size_t first)
{
    const struct whylate_step *root = wly_root_of(journey);
    if (!root) {
        return;
    }
    for (size_t i = first; i < journey->chain_count; i++) {
        write_tie(out, analysis, &journey->chain[i]);
    }
    for (size_t i = 0; i < journey->chain_count; i++) {
        const struct whylate_step *step = &journey->chain[i];
        if (step->may_be_usual && step->stack) {
            wly_print(out,
                      "\nThe start of the hop was not seen, and %s was seen for no longer than the "
                      "hop typically takes: it may be the usual work.",
                      step->function ? step->function : innermost_frame(step->stack));
        }
    }
    if (root->stack && root->cause != WHYLATE_CAUSE_AWAITING) {
        write_callers(out, root->stack);
    }
    if (root->function_count > 1 && root->functions[1].share >= LEAST_NAMED_SHARE) {
        fputs("\nIts running time went to ", out);
        write_shares(out, root->functions, root->function_count);
        fputc('.', out);
    }
    if (root->cause == WHYLATE_CAUSE_PREEMPTED || root->cause == WHYLATE_CAUSE_THROTTLED) {
        write_lack_of_cpu(out, journey, root);
    }
    if (root->shared_by > 1) {
        wly_print(out, "\nThat one %s served %u messages, which all waited for it.",
                  root->cause == WHYLATE_CAUSE_BLOCKED ? "wait" : "piece of work", root->shared_by);
    }
    if (root->call && root->cause != WHYLATE_CAUSE_AWAITING &&
        root->ending == WHYLATE_ENDS_AT_EDGE) {
        fputs("\nThat wait timed out, or who ended it was not recorded; `whylate doctor` says if "
              "wakers can be.",
              out);
    } else if (root->cause == WHYLATE_CAUSE_AWAITING && root->tid) {
        fputs("\nWhat it awaited was not recorded; stamp that side too.", out);
    } else if (root->may_be_awaiting) {
        fputs(
            "\nThat wait was not seen: the thread either stalled, or was free and awaiting input.",
            out);
    }
}

char *wly_word_root(const struct wly_analysis *analysis, const struct whylate_step *root)
{
    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (!out) {
        abort();
    }
    wly_print(out, "%s: %s", root->role ? root->role : "a thread",
              whylate_cause_name(analysis->explainer, root->cause));
    if (root->activity) {
        wly_print(out, " during %s", root->activity);
    }
    write_place_after(out, ",", root);
    fclose(out);
    return text;
}

char *wly_word_step_briefly(const struct wly_analysis *analysis, const struct whylate_step *step)
{
    const char *cause = whylate_cause_name(analysis->explainer, step->cause);
    const char *place = step->function ? step->function : step->call;
    if (is_futex(step) || (!place && step->on && step->on != step->activity)) {
        return wly_format_text("%s on %s", cause, step->on);
    }
    return wly_format_text("%s%s%s", step->cause == WHYLATE_CAUSE_UNKNOWN ? "" : cause,
                           place ? " in " : "", place ? place : "");
}

bool wly_roots_say_more(const struct whylate_summary *summary)
{
    return summary->root_count && summary->roots->lateness_ns &&
           (summary->root_count > 1 || summary->roots->step->cause != WHYLATE_CAUSE_UNKNOWN);
}

char *wly_word_why_no_place(const struct wly_analysis *analysis,
                            const struct whylate_journey *journey)
{
    const struct whylate_step *root = wly_root_of(journey);
    if (!root || root->function || root->ns < SURELY_SEEN_NS ||
        (root->cause != WHYLATE_CAUSE_RUNNING && root->cause != WHYLATE_CAUSE_BLOCKED)) {
        return NULL;
    }
    const char *refusal = whylate_reader_property(analysis->reader, "stacks_refused");
    if (root->lacks_samples) {
        return wly_copy_text(
            "Its function is unknown: the kernel gave no sample of that time, as it "
            "gives an ordinary user none in a system call. Record as root.");
    }
    if (root->stack) {
        return wly_copy_text("That address has no symbol. Record a build with -g, or install its "
                             "debugging symbols first.");
    }
    return refusal ? wly_format_harmless("Its function is unknown: %s", refusal) : NULL;
}
