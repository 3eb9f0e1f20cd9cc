#include "analysis/second_look.h"

#include "cause/chain.h"
#include "format/clock.h"
#include "stream/cursor.h"

/* The collector has no evidence of a shorter delay, so only the first few are worth a look. */
#define SHORTEST_EXCESS_NS 600000U
#define ALWAYS_LOOKED_AT 100U
#define MAX_EPISODES_LOOKED_AT 1024U

/* A thread's state is known from its last switch, and a long wait's snapshot is renewed within this
 * time. Windows that are closer than a chunk is long are read as one. */
#define KERNEL_LEAD_NS (600 * WLY_NS_PER_MS)
#define LEAST_SKIPPED_NS (50 * WLY_NS_PER_MS)

struct wly_question {
    struct whylate_journey *journey;
    struct wly_window window;    /* empty if it gets no look */
    struct wly_episode *episode; /* whose worst it is, or NULL */
};

static void ask(struct wly_second_look *asked, struct whylate_journey *journey,
                bool is_worth_a_look, struct wly_episode *episode)
{
    if (journey) {
        *WLY_APPEND(&asked->holdups.asked) = journey;
    }
    if (journey && journey->verdict.hop) {
        struct wly_question *question = WLY_APPEND(&asked->questions);
        *question = (struct wly_question){journey, {0, 0}, episode};
        if (is_worth_a_look && episode) {
            wly_episode_times(episode, &question->window.since_ns, &question->window.until_ns);
        } else if (is_worth_a_look) {
            wly_chain_times(journey, &question->window.since_ns, &question->window.until_ns);
        }
    }
}

void wly_second_look_ask(struct wly_second_look *asked, const struct wly_journeys *journeys)
{
    for (size_t i = 0; i < journeys->all.count; i++) {
        struct whylate_journey *journey = journeys->all.items[i];
        ask(asked, journey,
            i < ALWAYS_LOOKED_AT || journey->verdict.excess_ns >= SHORTEST_EXCESS_NS, NULL);
    }
}

void wly_second_look_ask_of_stretch(struct wly_second_look *asked, struct whylate_journey *stretch)
{
    size_t of_hardware = asked->holdups.asked.count;
    ask(asked, stretch, true, false);
    asked->holdups.asked.count = of_hardware;
}

static int latest_first(const void *left, const void *right)
{
    const struct wly_episode *a = left;
    const struct wly_episode *b = right;
    int order = WLY_COMPARE(b->lateness_ns, a->lateness_ns);
    order = order ? order : WLY_COMPARE(a->start_ns, b->start_ns);
    return order ? order : WLY_COMPARE(a->origin.stream, b->origin.stream);
}

void wly_second_look_ask_of_episodes(struct wly_second_look *asked,
                                     const struct wly_incidents *incidents)
{
    struct wly_episode *episodes = incidents->episodes.items;
    if (episodes) {
        qsort(episodes, incidents->episodes.count, sizeof *episodes, latest_first);
    }
    for (size_t i = 0; episodes && i < incidents->episodes.count; i++) {
        struct whylate_journey *worst = episodes[i].worst;
        ask(asked, worst,
            worst && i < MAX_EPISODES_LOOKED_AT && worst->verdict.excess_ns >= SHORTEST_EXCESS_NS,
            &episodes[i]);
    }
}

struct look {
    struct wly_second_look *asked;
    const struct wly_vocabulary *vocabulary;
    struct wly_history history;
    size_t next, end;         /* the questions that the window is for */
    struct wly_window window; /* UINT64_MAX after the last */
    uint64_t fed_until_ns;
};

static void answer(struct look *look, const struct wly_question *question)
{
    struct whylate_journey *journey = question->journey;
    uint32_t cause = journey->verdict.cause;
    struct whylate_step steps[WLY_MAX_STEPS];
    journey->chain_count =
        wly_chain_follow(&look->history, journey, look->vocabulary->causes.texts.items[cause],
                         &look->asked->store, steps);
    journey->chain =
        wly_step_store_copy(&look->asked->store, steps, journey->chain_count * sizeof *steps);
    if (question->episode) {
        wly_episode_share_out(question->episode, &look->history, &look->asked->store);
    }
}

/* Answers the window's questions, and gathers the next one's. */
static void move_on(struct look *look)
{
    const struct wly_question *questions = look->asked->questions.items;
    for (; look->next < look->end; look->next++) {
        answer(look, &questions[look->next]);
    }
    look->window = (struct wly_window){UINT64_MAX, UINT64_MAX};
    for (; look->end < look->asked->questions.count; look->end++) {
        struct wly_window window = questions[look->end].window;
        if (look->end == look->next) {
            look->window = window;
        } else if (window.since_ns - WLY_MIN(window.since_ns, LEAST_SKIPPED_NS) >
                   look->window.until_ns) {
            break;
        }
        look->window.until_ns = WLY_MAX(look->window.until_ns, window.until_ns);
    }
    wly_history_move_to(&look->history, look->window.since_ns);
}

static bool is_done(const struct look *look)
{
    return look->next == look->asked->questions.count;
}

/* A failure to read leaves the chains short, and has been reported by the scan. */
static void read_windows(struct look *look, struct whylate_reader *reader)
{
    bool is_seekable = wly_reader_is_seekable(reader);
    while (!is_done(look)) {
        struct wly_window window = is_seekable ? look->window : WLY_ALL_TIME;
        uint64_t lead_ns = window.since_ns - WLY_MIN(window.since_ns, KERNEL_LEAD_NS);
        if (lead_ns > look->fed_until_ns) {
            wly_history_forget_states(&look->history);
        }
        struct wly_cursor *cursor = wly_cursor_open(reader, window, WLY_CURSOR_ORDERED);
        wly_cursor_skip_kernel_before(cursor, WLY_MAX(lead_ns, look->fed_until_ns));
        struct whylate_batch batch;
        /* To the end even of a whole pass, which counts the streams' records anew. */
        while (wly_cursor_next(cursor, &batch, NULL) > 0) {
            for (const struct whylate_record *record = batch.records;
                 record < batch.records + batch.count; record++) {
                while (!is_seekable && record->time_ns >= look->window.until_ns && !is_done(look)) {
                    move_on(look);
                }
                if (record->time_ns >= look->fed_until_ns && record->time_ns < window.until_ns) {
                    wly_history_take(&look->history, record);
                }
            }
        }
        wly_cursor_close(cursor);
        look->fed_until_ns = window.until_ns;
        do {
            move_on(look);
        } while (!is_seekable && !is_done(look));
    }
}

static int by_window(const void *left, const void *right)
{
    const struct wly_window *a = &((const struct wly_question *)left)->window;
    const struct wly_window *b = &((const struct wly_question *)right)->window;
    return a->since_ns != b->since_ns ? WLY_COMPARE(a->since_ns, b->since_ns)
                                      : WLY_COMPARE(a->until_ns, b->until_ns);
}

/* Without the kernel's records a look finds only fields and shared work, which is not worth a whole
 * pass over the input, nor one window for each episode. */
void wly_second_look_answer(struct wly_second_look *asked, struct whylate_reader *reader,
                            const struct wly_vocabulary *vocabulary, bool may_reread)
{
    bool has_kernel = false;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        has_kernel |= whylate_reader_stream(reader, i)->is_kernel;
    }
    struct look look = {.asked = asked,
                        .vocabulary = vocabulary,
                        .history = {.reader = reader, .texts = &asked->store.texts}};
    size_t kept = 0;
    for (size_t i = 0; i < asked->questions.count; i++) {
        struct wly_question question = asked->questions.items[i];
        uint32_t stream = question.journey->verdict.hop->to_record->stream;
        if (may_reread && question.window.until_ns && whylate_reader_stream(reader, stream)->tid &&
            ((has_kernel && question.window.until_ns > asked->first_switch_ns) ||
             (wly_reader_is_seekable(reader) && !question.episode))) {
            asked->questions.items[kept++] = question;
        } else {
            answer(&look, &question);
        }
    }
    asked->questions.count = kept;
    if (kept) {
        qsort(asked->questions.items, kept, sizeof *asked->questions.items, by_window);
        move_on(&look);
        read_windows(&look, reader);
    }
    wly_history_free(&look.history);
    asked->questions.count = 0;
    wly_holdups_answer(&asked->holdups, reader, vocabulary, &asked->store, may_reread);
}

void wly_second_look_free(struct wly_second_look *asked)
{
    wly_step_store_free(&asked->store);
    wly_holdups_free(&asked->holdups);
    free(asked->questions.items);
}
