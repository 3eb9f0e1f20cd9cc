#include "analysis/holdups.h"

#include <math.h>

#include "cause/backpressure.h"
#include "stream/cursor.h"

/* Entering a capture anew costs a chunk of each stream, so only large gaps are skipped. */
#define MOST_SKIPS 32U

struct question {
    struct whylate_journey *journey; /* NULL for the one about the input's end */
    struct wly_link_stall first;
    struct wly_stay stay;
    bool has_first, has_stay;
    struct wly_window window;
    uint64_t needed_since_ns; /* by this question or a later one */
};

struct look {
    struct wly_holdups *holdups;
    const struct wly_vocabulary *vocabulary;
    struct wly_step_store *store;
    struct wly_link_history history;
    WLY_ARRAY(struct question) questions; /* by the ends of their windows */
    size_t answered;
    struct wly_stalls chain;
};

static struct whylate_step step_of(struct look *look, const struct wly_link_stall *stall)
{
    const struct wly_hold *hold = &stall->longest;
    const struct whylate_stream_info *stream =
        whylate_reader_stream(look->history.reader, hold->stream);
    const char *link = wly_link_text(&look->history, hold->stream, hold->link);
    const char *on = wly_link_text(&look->history, hold->stream, hold->on);
    const uint32_t cause =
        wly_names_find(&look->vocabulary->causes, wly_wait_cause_name(hold->cause));
    const long double ns =
        stall->is_at_full_rate
            ? stall->ns
            : 1e9L * stall->cycles * stream->clock->period_num / stream->clock->period_den;
    return (struct whylate_step){
        .role = stream->role,
        .cause = cause == WLY_NO_NAME ? WHYLATE_CAUSE_UNKNOWN : cause,
        .ns = (uint64_t)WLY_MIN(ns + 1e-6L, 0x1p63L),
        .ps = ns < 0x1p53L ? (uint64_t)roundl(ns * 1000) : 0,
        .on = hold->activity                              ? hold->activity
              : on && hold->cause != WLY_WAIT_ARBITRATION ? on
                                                          : link,
        .has_id = hold->has_id,
        .id = hold->id,
        .tie = stall->tie,
        .start_ns = (uint64_t)stall->since_ns,
        .end_ns = (uint64_t)ceil(stall->until_ns),
        .activity = hold->activity,
        .clock = stream->clock->name,
        .cycles = strcmp(stream->clock->name, WLY_TICK_CLOCK) == 0 ? 0 : stall->cycles,
        .link = link,
        .output = hold->cause == WLY_WAIT_ARBITRATION ? NULL : on,
        .has_behind = hold->has_behind,
        .behind = hold->behind,
        .is_open = hold->is_open,
        .is_at_full_rate = stall->is_at_full_rate,
        .is_unshown = hold->is_unshown,
        .is_busy = stall->is_busy,
    };
}

/* Links record a branch by its own id. The transaction has a record at the end of its hold, and
 * the one ahead moved in the course of it. The times in nanoseconds may be rounded either way. */
static void ask_for_owners(struct look *look, struct whylate_step *step,
                           const struct wly_hold *hold)
{
    const uint64_t until_ns = (uint64_t)hold->until_ns;
    if (step->has_id) {
        *WLY_APPEND(&look->store->stamped.all) = (struct wly_stamped_step){
            &step->id, &step->has_id, until_ns - !!until_ns, until_ns + 1};
    }
    if (step->has_behind) {
        *WLY_APPEND(&look->store->stamped.all) = (struct wly_stamped_step){
            &step->behind, &step->has_behind, (uint64_t)hold->since_ns, until_ns + 1};
    }
}

static const struct whylate_step *keep_steps(struct look *look, const struct wly_stalls *stalls)
{
    struct whylate_step *steps = wly_allocate(stalls->all.count, sizeof *steps);
    for (size_t i = 0; i < stalls->all.count; i++) {
        steps[i] = step_of(look, &stalls->all.items[i]);
        ask_for_owners(look, &steps[i], &stalls->all.items[i].longest);
    }
    steps[stalls->all.count - 1].ending = stalls->ending;
    *WLY_APPEND(&look->store->blocks) = steps;
    return steps;
}

static void keep_standstill(const struct wly_stalls *members, void *context)
{
    struct look *look = context;
    *WLY_APPEND(&look->holdups->standstills) = (struct whylate_standstill){
        keep_steps(look, members), members->all.count, members->ending == WHYLATE_ENDS_AT_DEADLOCK};
}

static void answer_next(struct look *look)
{
    const struct question *question = &look->questions.items[look->answered++];
    if (!question->journey) {
        wly_find_standstills(&look->history, keep_standstill, look);
        return;
    }
    look->chain.all.count = 0;
    if (question->has_stay) {
        wly_follow_stay(&look->history, &question->stay, &look->chain);
    }
    if (question->has_first && look->chain.all.count == 0) {
        wly_follow_stall(&look->history, &question->first, &look->chain);
    }
    if (look->chain.all.count > 0) {
        question->journey->chain = keep_steps(look, &look->chain);
        question->journey->chain_count = look->chain.all.count;
    }
}

static void take(struct look *look, const struct whylate_record *record)
{
    const struct question *questions = look->questions.items;
    while (look->answered < look->questions.count &&
           questions[look->answered].window.until_ns <= record->time_ns) {
        answer_next(look);
    }
    if (look->answered < look->questions.count &&
        (record->time_ns >= questions[look->answered].needed_since_ns ||
         record->event == WHYLATE_EVENT_LOSS || wly_is_open_wait(&look->history, record))) {
        wly_link_history_take(&look->history, record);
        wly_link_history_forget(&look->history, questions[look->answered].needed_since_ns);
    }
}

/* A failure to read leaves the chains short, and has been reported by the scan. */
static void read_stretch(struct look *look, struct whylate_reader *reader, struct wly_window window)
{
    struct wly_cursor *cursor = wly_cursor_open(reader, window, WLY_CURSOR_ORDERED);
    struct whylate_batch batch;
    while (wly_cursor_next(cursor, &batch, NULL) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            take(look, &batch.records[i]);
        }
    }
    wly_cursor_close(cursor);
}

static void read_windows(struct look *look, struct whylate_reader *reader, uint64_t least_gap_ns)
{
    const struct question *questions = look->questions.items;
    while (look->answered < look->questions.count) {
        size_t last = look->answered;
        while (last + 1 < look->questions.count &&
               questions[last + 1].needed_since_ns -
                       WLY_MIN(questions[last + 1].needed_since_ns, least_gap_ns) <=
                   questions[last].window.until_ns) {
            last++;
        }
        read_stretch(look, reader,
                     least_gap_ns == UINT64_MAX
                         ? WLY_ALL_TIME
                         : (struct wly_window){questions[look->answered].needed_since_ns,
                                               questions[last].window.until_ns});
        while (look->answered <= last) {
            answer_next(look);
        }
    }
}

static int by_end(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct question *)left)->window.until_ns,
                       ((const struct question *)right)->window.until_ns);
}

/* Waits that are still open are recorded at each clock's next edge. */
static struct wly_window last_edges(const struct whylate_reader *reader, uint64_t last_ns)
{
    long double slack_ns = 1;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_exact_clock *clock = whylate_reader_stream(reader, i)->clock;
        slack_ns =
            clock ? WLY_MAX(slack_ns, 1 + 2e9L * clock->period_num / clock->period_den) : slack_ns;
    }
    return (struct wly_window){slack_ns < last_ns ? last_ns - (uint64_t)slack_ns : 0, UINT64_MAX};
}

static void ask_all(struct look *look)
{
    for (size_t i = 0; i < look->holdups->asked.count; i++) {
        struct question question = {.journey = look->holdups->asked.items[i]};
        const char *cause = look->vocabulary->causes.texts.items[question.journey->verdict.cause];
        struct wly_window *window = &question.window;
        question.has_first =
            wly_first_stall(&look->history, question.journey, cause, &question.first);
        question.has_stay = !question.first.longest.is_open &&
                            wly_last_stay(&look->history, question.journey, &question.stay);
        window->since_ns = UINT64_MAX;
        if (question.has_first) {
            wly_stall_times(&question.first, &window->since_ns, &window->until_ns);
        }
        if (question.has_stay) {
            *window = (struct wly_window){WLY_MIN(window->since_ns, question.stay.needed_since_ns),
                                          UINT64_MAX};
        }
        struct whylate_backlog *behind = (struct whylate_backlog *)question.journey->verdict.behind;
        if (question.has_first && behind && !behind->from) {
            *WLY_APPEND(&look->store->stamped.all) =
                (struct wly_stamped_step){&behind->id, NULL, behind->start_ns, behind->end_ns};
        }
        if (question.has_first || question.has_stay) {
            *WLY_APPEND(&look->questions) = question;
        }
    }
}

static int deadlocks_then_longest(const void *left, const void *right)
{
    const struct whylate_standstill *a = left;
    const struct whylate_standstill *b = right;
    const int order = WLY_COMPARE(b->is_deadlock, a->is_deadlock);
    return order ? order : WLY_COMPARE(a->members->start_ns, b->members->start_ns);
}

static void look_again(struct look *look, struct whylate_reader *reader)
{
    uint64_t ends_ns[2] = {0};
    const bool is_seekable = wly_reader_is_seekable(reader);
    const size_t end_count = is_seekable ? wly_reader_cuts(reader, 1, ends_ns) : 0;
    const uint64_t last_ns = end_count ? ends_ns[end_count - 1] : 0;
    if (is_seekable || look->holdups->has_unfinished) {
        const struct wly_window end = {UINT64_MAX, UINT64_MAX};
        *WLY_APPEND(&look->questions) =
            (struct question){.window = is_seekable ? last_edges(reader, last_ns) : end};
    }
    struct question *questions = look->questions.items;
    if (!questions) {
        return;
    }
    qsort(questions, look->questions.count, sizeof *questions, by_end);
    uint64_t needed_since_ns = UINT64_MAX;
    for (size_t i = look->questions.count; i-- > 0;) {
        needed_since_ns = WLY_MIN(needed_since_ns, questions[i].window.since_ns);
        questions[i].needed_since_ns = needed_since_ns;
    }
    read_windows(look, reader, is_seekable ? (last_ns - ends_ns[0]) / MOST_SKIPS : UINT64_MAX);
}

static void note_links(struct wly_holdups *holdups, const struct wly_link_history *history)
{
    for (size_t i = 0; i < history->links.count; i++) {
        const struct wly_link_past *link = history->links.items[i];
        if (link->sender && link->receiver) {
            *WLY_APPEND(&holdups->links.all) = (struct wly_link_ends){
                whylate_reader_stream(history->reader, link->sender - 1)->role,
                whylate_reader_stream(history->reader, link->receiver - 1)->role};
        }
    }
}

void wly_holdups_answer(struct wly_holdups *holdups, struct whylate_reader *reader,
                        const struct wly_vocabulary *vocabulary, struct wly_step_store *store,
                        bool may_reread)
{
    struct look look = {.holdups = holdups,
                        .vocabulary = vocabulary,
                        .store = store,
                        .history = {.reader = reader, .texts = &store->texts}};
    if (wly_has_links(reader)) {
        ask_all(&look);
        if (may_reread) {
            look_again(&look, reader);
        }
    }
    while (look.answered < look.questions.count) {
        answer_next(&look);
    }
    if (holdups->standstills.count > 0) {
        qsort(holdups->standstills.items, holdups->standstills.count,
              sizeof *holdups->standstills.items, deadlocks_then_longest);
    }
    note_links(holdups, &look.history);
    holdups->asked.count = 0;
    free(look.questions.items);
    free(look.chain.all.items);
    wly_link_history_free(&look.history);
}

void wly_holdups_free(struct wly_holdups *holdups)
{
    free(holdups->asked.items);
    free(holdups->links.all.items);
    free(holdups->standstills.items);
}
