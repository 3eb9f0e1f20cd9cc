#include "explain/wording.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/units.h"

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

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

char *wly_word_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey)
{
    struct sentence sentence;
    FILE *out = begin(&sentence);
    fprintf(out, "message %s ", ID(analysis, journey->id));
    if (journey->status == WHYLATE_COMPLETE) {
        fprintf(out, "took %s; typical is %s", wly_duration(journey->total_ns).text,
                wly_duration(journey->typical_ns).text);
    } else if (journey->status == WHYLATE_DROPPED) {
        fprintf(out, "was dropped (%s)", journey->drop_reason);
        if (journey->last_stage) {
            fprintf(out, " after %s, which it reached in %s", journey->last_stage,
                    wly_duration(journey->total_ns).text);
        }
    } else if (journey->first_stage_missing && journey->first_stage) {
        fprintf(out, "is incomplete: its beginning is missing, and it was seen from %s to %s",
                journey->first_stage, journey->last_stage);
    } else {
        fprintf(out, "is incomplete: it was last seen at %s, %s after it began",
                journey->last_stage ? journey->last_stage : "a link",
                wly_duration(journey->total_ns).text);
    }
    return end(&sentence);
}

static void write_thread(FILE *out, const struct wly_analysis *analysis,
                         const struct whylate_backlog *episode)
{
    fprintf(out, "(%s", whylate_reader_stream(analysis->reader, episode->stream)->role);
    if (episode->cpu >= 0) {
        fprintf(out, ", CPU %d", episode->cpu);
    }
    fputc(')', out);
}

/* What a thread did: "was preempted by cc1 for 82.4 ms". */
static void write_doing(FILE *out, const struct wly_analysis *analysis,
                        const struct whylate_backlog *episode)
{
    struct wly_words time = wly_duration(episode->cause_ns);
    if (episode->cause == WHYLATE_CAUSE_PREEMPTED) {
        fprintf(out, "was preempted%s%s for %s", episode->preempted_by ? " by " : "",
                episode->preempted_by ? episode->preempted_by : "", time.text);
    } else if (episode->cause == WHYLATE_CAUSE_BLOCKED) {
        fprintf(out, "was blocked for %s", time.text);
    } else if (episode->cause == WHYLATE_CAUSE_RUNNING) {
        fprintf(out, "was running for %s", time.text);
    } else if (episode->cause == WHYLATE_CAUSE_UNKNOWN) {
        fprintf(out, "took %s", time.text);
    } else {
        fprintf(out, "spent %s on %s", time.text,
                whylate_cause_name(analysis->explainer, episode->cause));
    }
}

static void write_queueing(FILE *out, const struct wly_analysis *analysis,
                           const struct whylate_verdict *verdict)
{
    const struct whylate_backlog *behind = verdict->behind;
    fprintf(out, "it waited %s", wly_duration(verdict->cause_ns).text);
    if (!behind) {
        fputs(" in a queue", out);
    } else if (!behind->from) {
        fprintf(out, " behind message %s", ID(analysis, behind->id));
    } else if (behind->end_ns - behind->start_ns < verdict->excess_ns / 2) {
        fprintf(out,
                " behind %s hops of other messages, in a backlog that began with message %s.\nNone "
                "of them was very long: work came faster than its thread ",
                wly_count(verdict->hop->evidence->ahead_count).text, ID(analysis, behind->id));
        write_thread(out, analysis, behind);
        fputs(" did it", out);
    } else {
        fprintf(out, " behind message %s,\nwhile that message's thread ", ID(analysis, behind->id));
        write_thread(out, analysis, behind);
        fputc(' ', out);
        write_doing(out, analysis, behind);
        fprintf(out, " between %s and %s", behind->from, behind->to);
    }
}

static void write_cause(FILE *out, const struct wly_analysis *analysis,
                        const struct whylate_verdict *verdict)
{
    const struct whylate_hop *hop = verdict->hop;
    const struct whylate_evidence *evidence = hop->evidence;
    struct whylate_backlog own = {
        .stream = hop->to_record->stream,
        .cause = verdict->cause,
        .cause_ns = verdict->cause_ns,
        .cpu = evidence ? evidence->cpu : -1,
        .preempted_by = evidence ? evidence->preempted_by : NULL,
    };
    if (verdict->other_branch) {
        fputs("the thread ", out);
        write_thread(out, analysis, verdict->other_branch);
        fputc(' ', out);
        write_doing(out, analysis, verdict->other_branch);
        fprintf(out,
                " on another branch of this message,\nand the last branch waited for it between %s "
                "and %s",
                hop->from, hop->to);
    } else if (verdict->cause == WHYLATE_CAUSE_QUEUED) {
        write_queueing(out, analysis, verdict);
    } else if (verdict->cause == WHYLATE_CAUSE_RETRY) {
        fprintf(out, "%s went to retries", wly_duration(verdict->cause_ns).text);
    } else if (verdict->cause < WHYLATE_CAUSE_UNKNOWN &&
               whylate_reader_stream(analysis->reader, own.stream)->is_thread) {
        fputs("its thread ", out);
        write_thread(out, analysis, &own);
        fputc(' ', out);
        write_doing(out, analysis, &own);
    } else if (verdict->cause != WHYLATE_CAUSE_UNKNOWN) {
        fprintf(out, "%s of its %s went to %s", wly_duration(verdict->cause_ns).text,
                wly_duration(hop->ns).text,
                whylate_cause_name(analysis->explainer, verdict->cause));
    } else if (verdict->unusual_hop) {
        fprintf(out, "it took %s, on a path that most messages do not take",
                wly_duration(hop->ns).text);
    } else {
        fprintf(out, "it took %s, against a typical %s", wly_duration(hop->ns).text,
                wly_duration(hop->typical_ns).text);
    }
}

char *wly_word_verdict(const struct wly_analysis *analysis, const struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    if (!verdict->hop) {
        return NULL;
    }
    struct sentence sentence;
    FILE *out = begin(&sentence);
    if (whylate_journey_is_late(analysis->explainer, journey)) {
        fprintf(out, "Late between %s and %s: ", verdict->from, verdict->to);
    } else {
        fprintf(out, "%s. Its %s hop is from %s to %s:\n",
                journey->status == WHYLATE_COMPLETE ? "It was not late" : "It was not late so far",
                verdict->excess_ns ? "least typical" : "longest", verdict->from, verdict->to);
    }
    write_cause(out, analysis, verdict);
    fputc('.', out);
    if (verdict->hop->is_merge && verdict->hop->last_input_id != journey->id) {
        fprintf(out, "\nThat hop ends in a merge, whose last input was %s.",
                ID(analysis, verdict->hop->last_input_id));
    }
    return end(&sentence);
}

char *wly_word_incident(const struct wly_analysis *analysis,
                        const struct whylate_incident *incident)
{
    const struct whylate_backlog *origin = &incident->origin;
    const struct whylate_stream_info *stream =
        whylate_reader_stream(analysis->reader, origin->stream);
    struct wly_words time = wly_duration(origin->cause_ns);
    struct sentence sentence;
    FILE *out = begin(&sentence);
    fprintf(out, "%s late message%s: ", wly_count(incident->late_count).text,
            plural(incident->late_count));
    if (incident->is_pile_up) {
        fprintf(out, "work piled up at %s from message %s on", stream->role,
                ID(analysis, origin->id));
    } else if (origin->cause == WHYLATE_CAUSE_PREEMPTED) {
        fprintf(out, "one %s preemption of %s%s%s", time.text, stream->role,
                origin->preempted_by ? " by " : "",
                origin->preempted_by ? origin->preempted_by : "");
    } else if (origin->cause < WHYLATE_CAUSE_UNKNOWN && stream->is_thread) {
        fprintf(out, "%s ", stream->role);
        write_doing(out, analysis, origin);
    } else if (origin->cause == WHYLATE_CAUSE_UNKNOWN) {
        fprintf(out, "%s of unknown cause", time.text);
    } else {
        fprintf(out, "%s %s", whylate_cause_name(analysis->explainer, origin->cause), time.text);
    }
    if (!incident->is_pile_up) {
        fprintf(out, ", in %s → %s of message %s", origin->from, origin->to,
                ID(analysis, origin->id));
    }
    fprintf(out, " (up to %s)", wly_duration(incident->slowest->total_ns).text);
    return end(&sentence);
}

char *wly_word_finding(const struct whylate_finding *finding)
{
    struct sentence sentence;
    FILE *out = begin(&sentence);
    const char *space = *finding->unit ? " " : "";
    fprintf(out, "%s at %s ", finding->field, finding->event);
    if (finding->label) {
        fprintf(out, "is %s%s%s in %.0f%% of the slow, and in %.0f%% of the others", finding->label,
                space, finding->unit, 100 * finding->slow_value, 100 * finding->other_value);
    } else {
        fprintf(out, "has a median of %.6g%s%s in the slow, and of %.6g in the others",
                finding->slow_value, space, finding->unit, finding->other_value);
    }
    fprintf(out, " (%s against %s messages)", wly_count(finding->slow_count).text,
            wly_count(finding->other_count).text);
    return end(&sentence);
}

char *wly_word_outcome(const struct wly_analysis *analysis, const struct whylate_outcome *outcome)
{
    struct sentence sentence;
    FILE *out = begin(&sentence);
    fprintf(out, "%s ", wly_count(outcome->count).text);
    if (outcome->status == WHYLATE_DROPPED) {
        fprintf(out, "dropped (%s) %s%s", outcome->drop_reason,
                outcome->last_stage ? "after " : "before any stage",
                outcome->last_stage ? outcome->last_stage : "");
    } else {
        fprintf(out, "incomplete, %slast seen at %s",
                outcome->first_stage_missing ? "without a first stage and " : "",
                outcome->last_stage ? outcome->last_stage : "a link");
    }
    fprintf(out, ", such as message %s", ID(analysis, outcome->example_id));
    return end(&sentence);
}

const char *wly_word_flag(unsigned bit)
{
    static const char *const meanings[WHYLATE_JOURNEY_FLAG_COUNT] = {
        "records were lost meanwhile, so stages may be missing",
        "it spans clocks with no known relation, so hops between them may be wrong",
        "an id was used again while it was still open, or a link is not certain",
        "another branch was dropped",
        "a record came too late to be put in order; try a longer --window",
        "its writer moved a time, so it may have taken longer",
    };
    return meanings[bit];
}
