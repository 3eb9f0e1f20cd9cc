#include "present/wording.h"

#include <stdio.h>
#include <string.h>

#include "analysis/journey_times.h"
#include "base/harmless.h"
#include "base/memory.h"
#include "base/units.h"
#include "cause/chain.h"
#include "present/chain.h"
#include "present/rows.h"
#include "present/stalls.h"

#define MAX_NAMED_CAUSES 4
#define MAX_NAMED_KINDS 3

struct id_text {
    char buffer[WHYLATE_ID_TEXT_BYTES];
};

#define ID(analysis, id) \
    whylate_reader_id_text((analysis)->reader, id, (struct id_text){{0}}.buffer)

struct sentence {
    FILE *file;
    char *text;
    size_t bytes;
};

static FILE *begin(struct sentence *sentence)
{
    sentence->file = open_memstream(&sentence->text, &sentence->bytes);
    if (!sentence->file) {
        abort();
    }
    return sentence->file;
}

static char *end(struct sentence *sentence)
{
    fclose(sentence->file);
    return sentence->text;
}

char *wly_word_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey)
{
    struct sentence sentence;
    FILE *out = begin(&sentence);
    wly_print(out, "message %s ", ID(analysis, journey->id));
    if (journey->status == WHYLATE_COMPLETE) {
        wly_print(out, "took %s; typical is %s",
                  wly_time(journey->total_ns, journey->total_ps).text,
                  wly_time(journey->typical_ns, journey->typical_ps).text);
    } else if (journey->status == WHYLATE_DROPPED) {
        wly_print(out, "was dropped (%s)", journey->drop_reason);
        if (journey->last_stage) {
            uint64_t lived_ns =
                journey->total_ns + wly_last_stage_to_drop_ns(analysis->reader, journey);
            wly_print(out, " after %s, %s after it %s", journey->last_stage,
                      wly_duration(lived_ns).text,
                      journey->first_stage_missing ? "was first seen" : "began");
        }
    } else if (journey->first_stage_missing && journey->first_stage) {
        wly_print(out, "is incomplete: its beginning is missing, and it was seen from %s to %s",
                  journey->first_stage, journey->last_stage);
    } else if (journey->last_stage && !journey->hop_count) {
        wly_print(out, "is incomplete: it was seen only at %s", journey->last_stage);
    } else {
        wly_print(out, "is incomplete: it was last seen at %s, %s after it began",
                  journey->last_stage ? journey->last_stage : "a link",
                  wly_time(journey->total_ns, journey->total_ps).text);
    }
    return end(&sentence);
}

static void write_thread(FILE *out, const struct wly_analysis *analysis,
                         const struct whylate_backlog *episode)
{
    wly_print(out, "(%s", whylate_reader_stream(analysis->reader, episode->stream)->role);
    if (episode->cpu >= 0) {
        wly_print(out, ", CPU %d", episode->cpu);
    }
    fputc(')', out);
}

/* What a thread did: "was preempted by cc1 for 82.4 ms". */
static void write_doing(FILE *out, const struct wly_analysis *analysis,
                        const struct whylate_backlog *episode)
{
    struct wly_words time = wly_duration(episode->cause_ns);
    if (episode->cause == WHYLATE_CAUSE_THROTTLED) {
        wly_print(out, "was throttled for %s", time.text);
    } else if (episode->cause == WHYLATE_CAUSE_PREEMPTED) {
        wly_print(out, "was preempted%s%s for %s", episode->preempted_by ? " by " : "",
                  episode->preempted_by ? episode->preempted_by : "", time.text);
    } else if (episode->cause == WHYLATE_CAUSE_BLOCKED) {
        wly_print(out, "was blocked for %s", time.text);
    } else if (episode->cause == WHYLATE_CAUSE_RUNNING) {
        wly_print(out, "was running for %s", time.text);
    } else if (episode->cause == WHYLATE_CAUSE_UNKNOWN) {
        wly_print(out, "took %s", time.text);
    } else {
        wly_print(out, "spent %s on %s", time.text,
                  whylate_cause_name(analysis->explainer, episode->cause));
    }
}

/* The step at `index` of the chain, if that has one and it is of the thread's state. */
static const struct whylate_step *state_at(const struct whylate_journey *journey, size_t index)
{
    const struct whylate_step *step = index < journey->chain_count ? &journey->chain[index] : NULL;
    return step && step->tid && step->cause != WHYLATE_CAUSE_UNKNOWN &&
                   step->cause != WHYLATE_CAUSE_QUEUED
               ? step
               : NULL;
}

/* Where several tasks had the CPU, the chain names them all, and no one is singled out here. */
static void write_thread_doing(FILE *out, const struct wly_analysis *analysis,
                               struct whylate_backlog episode, const struct whylate_step *step)
{
    write_thread(out, analysis, &episode);
    fputc(' ', out);
    if (step && (step->cause != episode.cause || step->task_count > 1)) {
        wly_write_step(out, analysis, step);
        return;
    }
    episode.cause_ns = step ? step->ns : episode.cause_ns; /* as in its lane */
    write_doing(out, analysis, &episode);
    if (step) {
        wly_write_place(out, step);
    }
}

static void write_queueing(FILE *out, const struct wly_analysis *analysis,
                           const struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_backlog *behind = wly_backlog_of(verdict);
    const struct whylate_step *ahead = journey->chain_count > 1 ? &journey->chain[1] : NULL;
    wly_print(out, "it waited %s", wly_time(verdict->cause_ns, journey->cause_ps).text);
    if (!behind || (behind->is_activity && !(ahead && ahead->activity))) {
        fputs(" in a queue", out);
    } else if (behind->is_activity) {
        wly_print(out, " for %s,\nin which its thread ", ahead->activity);
        write_thread_doing(out, analysis, *behind, state_at(journey, 1));
    } else if (!behind->from) {
        wly_print(out, " behind message %s", ID(analysis, behind->id));
    } else if (wly_backlog_is_a_pile_up(journey, behind)) {
        wly_print(out,
                  " behind %s hops of other messages, from message %s on.\nNone "
                  "of them stalled for most of that: work came faster than its thread ",
                  wly_count(verdict->hop->evidence->ahead_count).text, ID(analysis, behind->id));
        write_thread(out, analysis, behind);
        fputs(" did it", out);
        if (state_at(journey, 1) && ahead && ahead->stack) {
            fputs(".\nMeanwhile that ", out);
            wly_write_step(out, analysis, ahead);
        }
    } else if (ahead && ahead->shared_by > 1) {
        fputs(" while its thread ", out);
        write_thread_doing(out, analysis, *behind, state_at(journey, 1));
    } else {
        wly_print(out, " behind message %s", ID(analysis, behind->id));
        if (ahead) {
            wly_write_fields(out, analysis, ahead);
        }
        wly_print(out, ",\nwhile between %s and %s that message's thread ", behind->from,
                  behind->to);
        write_thread_doing(out, analysis, *behind, state_at(journey, 1));
    }
}

static void write_awaiting(FILE *out, const struct wly_analysis *analysis,
                           const struct whylate_journey *journey, const struct whylate_backlog *own)
{
    const struct whylate_step *step = journey->chain;
    wly_print(out, "it was awaiting something else for %s.\nIts thread ",
              wly_duration(own->cause_ns).text);
    write_thread(out, analysis, own);
    if (journey->verdict.hop->evidence && journey->verdict.hop->evidence->was_overtaken) {
        bool was_idle = step && step->running_ns && step->running_ns < step->ns / 2;
        wly_print(out, " %s, and later messages overtook it",
                  was_idle ? "was mostly idle" : "went on");
        return;
    }
    fputs(" was free", out);
    if (step) {
        wly_write_place(out, step);
    }
}

/* A loop whose turns add up to the excess. */
static void write_turns(FILE *out, const struct whylate_journey *journey)
{
    const struct whylate_hop *longest = journey->verdict.hop;
    uint64_t turns = 0;
    uint64_t ns = 0;
    for (const struct whylate_hop *hop = journey->hops; hop < journey->hops + journey->hop_count;
         hop++) {
        turns += hop->number == longest->number;
        ns += hop->number == longest->number ? hop->ns : 0;
    }
    wly_print(out, "%s times, for %s in all", wly_count(turns).text, wly_duration(ns).text);
}

static void write_cause(FILE *out, const struct wly_analysis *analysis,
                        const struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_hop *hop = verdict->hop;
    const struct whylate_evidence *evidence = hop->evidence;
    struct whylate_backlog own = {
        .stream = hop->to_record->stream,
        .cause = verdict->cause,
        .cause_ns = verdict->cause_ns,
        .cpu = evidence ? evidence->cpu : -1,
        .preempted_by = evidence ? evidence->preempted_by : NULL,
    };
    bool is_thread = whylate_reader_stream(analysis->reader, own.stream)->is_thread;
    if (verdict->other_branch) {
        fputs("the thread ", out);
        write_thread_doing(out, analysis, *verdict->other_branch, state_at(journey, 0));
        wly_print(
            out,
            " on another branch of this message,\nand the last branch waited for it between %s "
            "and %s",
            hop->from, hop->to);
    } else if (wly_blames_turns(verdict)) {
        fputs("it took that hop ", out);
        write_turns(out, journey);
        wly_print(out, "; a typical turn takes %s",
                  wly_time(hop->typical_ns, hop->typical_ps).text);
    } else if (verdict->cause == WHYLATE_CAUSE_QUEUED) {
        write_queueing(out, analysis, journey);
    } else if (verdict->cause == WHYLATE_CAUSE_RETRY) {
        wly_print(out, "%s went to retries", wly_time(verdict->cause_ns, journey->cause_ps).text);
    } else if (verdict->cause == WHYLATE_CAUSE_RECORDER && is_thread) {
        wly_print(
            out,
            "%s was the recorder's own time, not the program's.\nwhylate prepared or enlarged "
            "the thread's ring, or waited for room in it",
            wly_duration(verdict->cause_ns).text);
    } else if (verdict->cause == WHYLATE_CAUSE_AWAITING && is_thread) {
        write_awaiting(out, analysis, journey, &own);
    } else if ((verdict->cause < WHYLATE_CAUSE_UNKNOWN ||
                verdict->cause == WHYLATE_CAUSE_THROTTLED) &&
               is_thread) {
        fputs("its thread ", out);
        write_thread_doing(out, analysis, own, state_at(journey, 0));
    } else if (verdict->cause != WHYLATE_CAUSE_UNKNOWN) {
        wly_print(out, "%s of its %s went to %s",
                  wly_time(verdict->cause_ns, journey->cause_ps).text,
                  wly_time(hop->ns, hop->ps).text,
                  whylate_cause_name(analysis->explainer, verdict->cause));
    } else if (hop->is_rare) {
        wly_print(out, "it took %s, on a path that most messages do not take",
                  wly_time(hop->ns, hop->ps).text);
    } else {
        wly_print(out, "it took %s, against a typical %s", wly_time(hop->ns, hop->ps).text,
                  wly_time(hop->typical_ns, hop->typical_ps).text);
    }
}

/* "queued 3 ms, running 1 ms": the journey's largest causes over all its hops. */
static void write_largest_causes(FILE *out, const struct wly_analysis *analysis,
                                 const struct whylate_journey *journey)
{
    uint32_t cause_count = analysis->summary->cause_count;
    uint64_t *sums_ns = wly_sum_causes(analysis->summary, journey->hops, journey->hop_count);
    uint64_t rest_ns = journey->total_ns;
    for (int named = 0; rest_ns && named < MAX_NAMED_CAUSES; named++) {
        uint32_t largest = 0;
        for (uint32_t cause = 1; cause < cause_count; cause++) {
            largest = sums_ns[cause] > sums_ns[largest] ? cause : largest;
        }
        wly_print(
            out, "%s%s%s %s", named ? ", " : "", largest == WHYLATE_CAUSE_UNKNOWN ? "cause " : "",
            whylate_cause_name(analysis->explainer, largest), wly_duration(sums_ns[largest]).text);
        rest_ns -= sums_ns[largest];
        sums_ns[largest] = 0;
    }
    if (rest_ns) {
        wly_print(out, ", others %s", wly_duration(rest_ns).text);
    }
    free(sums_ns);
}

/* What filled a dropped journey's life. */
static void write_life(FILE *out, const struct wly_analysis *analysis,
                       const struct whylate_journey *journey)
{
    uint64_t last_ns = wly_last_stage_to_drop_ns(analysis->reader, journey);
    if (journey->total_ns) {
        wly_print(out,
                  "It took %s to reach %s: ", wly_time(journey->total_ns, journey->total_ps).text,
                  journey->last_stage);
        write_largest_causes(out, analysis, journey);
        fputc('.', out);
    }
    if (last_ns) {
        const struct whylate_record *drop = wly_final_drop(analysis->reader, journey);
        fputs(journey->total_ns ? "\n" : "", out);
        wly_print(out, "After %s, %s passed until %s dropped it.", journey->last_stage,
                  wly_duration(last_ns).text,
                  whylate_reader_stream(analysis->reader, drop->stream)->role);
    }
    if (last_ns > journey->total_ns) {
        fputs(" To see what filled that time, stamp a stage just before the drop.", out);
    }
}

/* The verdict's cause is the one that grew most. In a hop that hardly grew, it may be a minor one.
 */
static void write_largest_cause(FILE *out, const struct wly_analysis *analysis,
                                const struct whylate_verdict *verdict)
{
    const struct whylate_hop *hop = verdict->hop;
    for (size_t i = 0; !verdict->other_branch && i < hop->cause_count; i++) {
        const struct whylate_cause_time *cause = &hop->causes[i];
        if (cause->cause != verdict->cause && cause->ns > hop->ns / 2) {
            wly_print(out, "%s of its %s was %s. What grew most was a smaller part:\n",
                      wly_time(cause->ns, cause->ps).text, wly_time(hop->ns, hop->ps).text,
                      whylate_cause_name(analysis->explainer, cause->cause));
        }
    }
}

static void write_verdict(FILE *out, const struct wly_analysis *analysis,
                          const struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    if (whylate_journey_is_late(analysis->explainer, journey)) {
        wly_print(out, "Late between %s and %s: ", verdict->from, verdict->to);
    } else {
        static const char *const openings[] = {
            [WHYLATE_COMPLETE] = "It was not late. ",
            [WHYLATE_DROPPED] = "",
            [WHYLATE_INCOMPLETE] = "It was not late as far as it was seen. ",
        };
        wly_print(out, "%sIts %s hop is from %s to %s:\n", openings[journey->status],
                  verdict->excess_ns || journey->excess_ps ? "least typical" : "longest",
                  verdict->from, verdict->to);
        write_largest_cause(out, analysis, verdict);
    }
    if (wly_chain_is_of_links(journey)) {
        fputs("it ", out);
        wly_write_own_stall(out, analysis, journey->chain);
        fputc('.', out);
        wly_write_stalls(out, analysis, journey);
        return;
    }
    write_cause(out, analysis, journey);
    fputc('.', out);
    bool tells_of_ahead = journey->chain_count > 1 && journey->chain[1].tie == WHYLATE_TIE_AHEAD;
    wly_write_chain(out, analysis, journey, 1 + tells_of_ahead);
    if (verdict->hop->is_merge && verdict->hop->last_input_id != journey->id) {
        wly_print(out, "\nThat hop ends in a merge, whose last input was %s.",
                  ID(analysis, verdict->hop->last_input_id));
    }
}

char *wly_word_verdict(const struct wly_analysis *analysis, const struct whylate_journey *journey)
{
    uint64_t last_ns = wly_last_stage_to_drop_ns(analysis->reader, journey);
    bool has_life = journey->status == WHYLATE_DROPPED && (journey->total_ns || last_ns);
    bool is_stuck = journey->chain_count && journey->chain->is_open;
    if (!has_life && !journey->verdict.hop && !is_stuck) {
        return NULL;
    }
    struct sentence sentence;
    FILE *out = begin(&sentence);
    if (is_stuck) {
        fputs("Until the trace ended, it ", out);
        wly_write_own_stall(out, analysis, journey->chain);
        fputc('.', out);
        wly_write_stalls(out, analysis, journey);
        return end(&sentence);
    }
    if (has_life) {
        write_life(out, analysis, journey);
    }
    /* Hops that are the lesser part of its life, and not late, would only distract. */
    if (journey->verdict.hop &&
        (last_ns <= journey->total_ns || whylate_journey_is_late(analysis->explainer, journey))) {
        fputs(has_life ? "\n" : "", out);
        write_verdict(out, analysis, journey);
    }
    return end(&sentence);
}

char *wly_word_lateness(const struct whylate_summary *summary)
{
    struct sentence sentence;
    FILE *out = begin(&sentence);
    if (!summary->incident_count) {
        wly_print(out,
                  "Nothing was late: no %smessage took more than %s. If you have a deadline, give "
                  "it with --late.",
                  summary->complete < summary->messages ? "complete " : "",
                  wly_time(WLY_MAX(summary->late_ns, summary->total.max_ns),
                           WLY_MAX(summary->kinds->late_ps, summary->total_ps.max_ns))
                      .text);
        return end(&sentence);
    }
    wly_print(out, "%s message%s late (over", wly_count(summary->late).text,
              summary->late == 1 ? " was" : "s were");
    for (size_t i = 0, named = 0; i < summary->kind_count && named <= MAX_NAMED_KINDS; i++) {
        const struct whylate_kind_summary *kind = &summary->kinds[i];
        if (kind->late && named++ == MAX_NAMED_KINDS) {
            fputs(", ...", out);
        } else if (kind->late) {
            wly_print(out, "%s %s%s%s", named > 1 ? "," : "",
                      wly_time(kind->late_ns, kind->late_ps).text,
                      summary->kind_count > 1 ? " from " : "",
                      summary->kind_count > 1 ? kind->first_stage : "");
        }
    }
    wly_print(out, ") in %s incident%s", wly_count(summary->incident_count).text,
              wly_plural(summary->incident_count));
    return end(&sentence);
}

char *wly_word_incident(const struct wly_analysis *analysis,
                        const struct whylate_incident *incident)
{
    const struct whylate_backlog *origin = &incident->origin;
    const struct whylate_stream_info *stream =
        whylate_reader_stream(analysis->reader, origin->stream);
    const struct whylate_journey *worst = incident->slowest;
    bool is_own = origin->id == worst->id && origin->cause_ns == worst->verdict.cause_ns;
    struct wly_words time = wly_time(origin->cause_ns, is_own ? worst->cause_ps : 0);
    struct sentence sentence;
    FILE *out = begin(&sentence);
    wly_print(out, "%s late message%s", wly_count(incident->late_count).text,
              wly_plural(incident->late_count));
    if (incident->episodes > 1) {
        wly_print(out, " in %s lesser episodes, such as this", wly_count(incident->episodes).text);
    }
    fputs(": ", out);
    const struct whylate_step *root = wly_root_of(worst);
    if (wly_chain_is_of_links(worst)) {
        wly_write_root_stall(out, analysis, root);
        wly_print(out, "; worst is message %s (up to %s)", ID(analysis, worst->id),
                  wly_time(worst->total_ns, worst->total_ps).text);
        return end(&sentence);
    }
    bool tells_root =
        !incident->is_pile_up && root && root->role && root->cause != WHYLATE_CAUSE_UNKNOWN &&
        (root->stack || root->call || root->tie > WHYLATE_TIE_BENEATH || root->preemptions > 1 ||
         root->task_count > 1 || root->shared_by || root->activity);
    if (incident->is_pile_up) {
        wly_print(out, "work piled up at %s%s%s%s", stream->role,
                  origin->is_activity ? "" : " from message ",
                  origin->is_activity ? "" : ID(analysis, origin->id),
                  origin->is_activity ? "" : " on");
    } else if (tells_root) {
        wly_print(out, "%s ", root->role);
        wly_write_step(out, analysis, root);
        wly_print(out, "%s%s", root->activity ? ", during " : "",
                  root->activity ? root->activity : "");
    } else if (origin->id == worst->id && wly_blames_turns(&worst->verdict)) {
        fputs("a hop taken ", out);
        write_turns(out, worst);
    } else if (origin->cause == WHYLATE_CAUSE_AWAITING && stream->is_thread) {
        wly_print(out, "%s of awaiting at %s", time.text, stream->role);
    } else if (origin->cause == WHYLATE_CAUSE_PREEMPTED) {
        wly_print(out, "one %s preemption of %s%s%s", time.text, stream->role,
                  origin->preempted_by ? " by " : "",
                  origin->preempted_by ? origin->preempted_by : "");
    } else if ((origin->cause < WHYLATE_CAUSE_UNKNOWN ||
                origin->cause == WHYLATE_CAUSE_THROTTLED) &&
               stream->is_thread) {
        wly_print(out, "%s ", stream->role);
        write_doing(out, analysis, origin);
    } else if (origin->cause == WHYLATE_CAUSE_UNKNOWN) {
        wly_print(out, "%s of unknown cause", time.text);
    } else {
        wly_print(out, "%s %s", whylate_cause_name(analysis->explainer, origin->cause), time.text);
    }
    bool tells_hop = !tells_root && !origin->is_activity && !incident->is_pile_up;
    if (tells_root || origin->is_activity) {
        wly_print(out, "; worst is message %s", ID(analysis, worst->id));
    } else if (tells_hop) {
        wly_print(out, ", in %s → %s of message %s", origin->from, origin->to,
                  ID(analysis, origin->id));
    }
    wly_print(out, " (up to %s)",
              wly_time(incident->slowest->total_ns, incident->slowest->total_ps).text);
    /* Where ids repeat, `explain --id` leads with the worst, which may tell another story. */
    const struct whylate_verdict *verdict = &worst->verdict;
    if (tells_hop && origin->id == worst->id && origin->from && verdict->hop &&
        (strcmp(origin->from, verdict->from) != 0 || strcmp(origin->to, verdict->to) != 0)) {
        wly_print(out, "; the worst with that id was late in %s → %s", verdict->from, verdict->to);
    }
    return end(&sentence);
}

char *wly_word_stages(const char *before, const char *const *names)
{
    if (!names[0] || !names[1]) {
        return wly_format_text("%s%s", names[0] ? before : "", names[0] ? names[0] : "");
    }
    const char *last = names[2] && names[3] ? "others" : names[2];
    return wly_format_text("%s%s or %s%s%s", before, names[0], names[1], last ? " or " : "",
                           last ? last : "");
}

char *wly_word_finding(const struct whylate_finding *finding)
{
    struct sentence sentence;
    FILE *out = begin(&sentence);
    const char *space = *finding->unit ? " " : "";
    wly_print(out, "%s at %s ", finding->field, finding->event);
    if (finding->label) {
        wly_print(out, "is %s%s%s in %.0f%% of the slow, and in %.0f%% of the others",
                  finding->label, space, finding->unit, 100 * finding->slow_value,
                  100 * finding->other_value);
    } else {
        wly_print(out, "has a median of %.6g%s%s in the slow, and of %.6g in the others",
                  finding->slow_value, space, finding->unit, finding->other_value);
    }
    wly_print(out, " (%s against %s messages)", wly_count(finding->slow_count).text,
              wly_count(finding->other_count).text);
    return end(&sentence);
}

char *wly_word_outcome(const struct wly_analysis *analysis, const struct whylate_outcome *outcome)
{
    struct sentence sentence;
    FILE *out = begin(&sentence);
    wly_print(out, "%s ", wly_count(outcome->count).text);
    if (outcome->status == WHYLATE_DROPPED) {
        wly_print(out, "dropped (%s) %s%s", outcome->drop_reason,
                  outcome->last_stage ? "after " : "before any stage",
                  outcome->last_stage ? outcome->last_stage : "");
    } else {
        wly_print(out, "incomplete, %slast seen at %s",
                  outcome->first_stage_missing ? "without a first stage and " : "",
                  outcome->last_stage ? outcome->last_stage : "a link");
    }
    wly_print(out, ", such as message %s", ID(analysis, outcome->example_id));
    return end(&sentence);
}
