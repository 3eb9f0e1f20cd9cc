#include "present/stalls.h"

#include "base/harmless.h"
#include "base/units.h"
#include "base/waits.h"

/* Of a longer chain or circle, the middle is left to --json. */
#define MOST_LINES 8U
#define MOST_STANDSTILLS 5U

static bool is(const struct wly_analysis *analysis, const struct whylate_step *step,
               enum wly_wait_cause cause)
{
    return strcmp(whylate_cause_name(analysis->explainer, step->cause),
                  wly_wait_cause_name(cause)) == 0;
}

static void write_time(FILE *out, const struct whylate_step *step)
{
    if (step->cycles) {
        wly_print(out, " for %s %s cycle%s (%s)", wly_count(step->cycles).text, step->clock,
                  wly_plural(step->cycles), wly_time(step->ns, step->ps).text);
    } else {
        wly_print(out, " for %s", wly_time(step->ns, step->ps).text);
    }
}

static void write_message(FILE *out, const struct wly_analysis *analysis, const char *before,
                          bool is_known, uint64_t id)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    if (is_known) {
        wly_print(out, "%smessage %s", before,
                  whylate_reader_id_text(analysis->reader, id, buffer));
    }
}

void wly_write_own_stall(FILE *out, const struct wly_analysis *analysis,
                         const struct whylate_step *step)
{
    if (is(analysis, step, WLY_WAIT_ARBITRATION)) {
        wly_print(out, "lost the arbitration in %s", step->role);
    } else if (is(analysis, step, WLY_WAIT_QUEUED)) {
        wly_print(out, "was queued at %s", step->output ? step->output : step->role);
    } else if (is(analysis, step, WLY_WAIT_IN_FLIGHT)) {
        wly_print(out, "was in flight to %s", step->role);
    } else if (is(analysis, step, WLY_WAIT_OWN)) {
        wly_print(out, "stayed in %s", step->role);
    } else {
        wly_print(out, "was held by backpressure on %s", step->output ? step->output : step->link);
    }
    write_time(out, step);
    write_message(out, analysis, is(analysis, step, WLY_WAIT_QUEUED) ? ", behind " : ", last to ",
                  step->has_behind, step->behind);
}

void wly_write_root_stall(FILE *out, const struct wly_analysis *analysis,
                          const struct whylate_step *step)
{
    wly_print(out, step->activity ? "%s, in %s," : "%s", step->role, step->activity);
    if (step->is_at_full_rate) {
        wly_print(out, " took from %s about as fast as its clock and that link allow", step->link);
        return;
    }
    if (is(analysis, step, WLY_WAIT_ARBITRATION)) {
        wly_print(out, " served others%s%s", step->link ? " before " : "",
                  step->link ? step->link : "");
    } else if (step->output) {
        wly_print(out, " was held up by %s", step->output);
    } else if (step->link && !is(analysis, step, WLY_WAIT_IN_FLIGHT)) {
        wly_print(out, " did not take from %s", step->link);
    } else {
        write_message(out, analysis, is(analysis, step, WLY_WAIT_OWN) ? " kept " : " awaited ",
                      step->has_id, step->id);
    }
    write_time(out, step);
    if (step->is_unshown) {
        fputs(", and which of its outputs held it up, if any did, is not known", out);
    }
}

static void write_link_of_chain(FILE *out, const struct wly_analysis *analysis,
                                const struct whylate_step *step)
{
    fputs("\n  ", out);
    if (step->tie == WHYLATE_TIE_AHEAD && !step->is_open) {
        write_message(out, analysis, "a backlog went ahead, in which ", true, step->id);
        fputc(' ', out);
        wly_write_own_stall(out, analysis, step);
    } else if (step->output && step->link) {
        wly_print(out, "%s could not take from %s, as %s held it up", step->role, step->link,
                  step->output);
        write_time(out, step);
    } else {
        wly_write_root_stall(out, analysis, step);
    }
}

static void write_lines(FILE *out, const struct wly_analysis *analysis,
                        const struct whylate_step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (count > MOST_LINES && i == MOST_LINES / 2) {
            wly_print(out, "\n  ... %zu more ...", count - MOST_LINES + 1);
            i = count - MOST_LINES / 2 + 1;
        }
        write_link_of_chain(out, analysis, &steps[i]);
    }
}

/* The records show both waits, and not that one was for the other. */
static void write_inference(FILE *out, const struct whylate_journey *journey)
{
    const struct whylate_step *first = NULL;
    size_t count = 0;
    for (size_t i = journey->chain_count; i-- > 1;) {
        if (journey->chain[i].tie == WHYLATE_TIE_TIMING) {
            first = &journey->chain[i];
            count++;
        }
    }
    if (first) {
        wly_print(out, "\nThat %s waited for %s is inferred, as %s.", first[-1].role, first->role,
                  first->is_open ? "both stood still to the end" : "it moved on only just after");
    }
    if (count > 1) {
        wly_print(out, " So %s %zu more step%s.", count > 2 ? "are" : "is", count - 1,
                  wly_plural(count - 1));
    }
}

void wly_write_stalls(FILE *out, const struct wly_analysis *analysis,
                      const struct whylate_journey *journey)
{
    const struct whylate_step *root = wly_root_of(journey);
    const size_t count = journey->chain_count;
    if (root->ending == WHYLATE_ENDS_AT_DEADLOCK) {
        fputs("\nIt is caught in a deadlock:", out);
        write_lines(out, analysis, journey->chain + (count > 1), count - (count > 1));
    } else if (root->is_unshown) {
        write_lines(out, analysis, journey->chain + 1, count - 1);
        if (count == 1) {
            wly_print(out, "\nWhich output of %s held it up, if any did, is not known.",
                      root->role);
        }
    } else if (root->ending == WHYLATE_ENDS_AT_EDGE) {
        write_lines(out, analysis, journey->chain + 1, count - 1);
        wly_print(out, "\nWhat the receiver of %s did was not recorded.",
                  root->output ? root->output : root->on);
    } else if (count > 1 || root->activity || is(analysis, root, WLY_WAIT_BACKPRESSURE)) {
        fputs("\nAt the root, ", out);
        wly_write_root_stall(out, analysis, root);
        fputs(count > 2 ? ". On the way there:" : ".", out);
        write_lines(out, analysis, journey->chain + 1, count > 2 ? count - 2 : 0);
    }
    write_inference(out, journey);
}

char *wly_word_standstills(const struct wly_analysis *analysis)
{
    const struct whylate_summary *summary = analysis->summary;
    char *text = NULL;
    size_t bytes;
    FILE *out = summary->standstill_count ? open_memstream(&text, &bytes) : NULL;
    if (!out) {
        return NULL;
    }
    for (size_t i = 0; i < WLY_MIN(summary->standstill_count, MOST_STANDSTILLS); i++) {
        const struct whylate_standstill *standstill = &summary->standstills[i];
        if (standstill->is_deadlock) {
            wly_print(out, "The trace ends in a deadlock of %zu link%s:", standstill->member_count,
                      wly_plural(standstill->member_count));
            write_lines(out, analysis, standstill->members, standstill->member_count);
            fputc('\n', out);
        } else {
            fputs("Until the trace ended, ", out);
            wly_write_root_stall(out, analysis, standstill->members);
            fputs(".\n", out);
        }
    }
    if (summary->standstill_count > MOST_STANDSTILLS) {
        wly_print(out, "%zu more stood still; --json has them.\n",
                  summary->standstill_count - MOST_STANDSTILLS);
    }
    fclose(out);
    return text;
}
