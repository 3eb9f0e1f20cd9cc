#include "analysis/second_look.h"

#include "analysis/owners.h"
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

/* The questions are shared out in parts that depend on the input alone, and so do the answers. */
#define QUESTIONS_PER_PART 32U
#define MOST_PARTS 32U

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
    ask(asked, stretch, true, NULL);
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
    const struct wly_question *questions;
    size_t count;
    const struct wly_vocabulary *vocabulary;
    struct wly_step_store *store;
    struct wly_history history;
    size_t next, end;         /* the questions that the window is for */
    struct wly_window window; /* UINT64_MAX after the last */
    uint64_t fed_until_ns;
};

static void answer(struct look *look, const struct wly_question *question)
{
    struct whylate_journey *journey = question->journey;
    uint32_t cause = journey->verdict.cause;
    wly_chain_follow(&look->history, journey, look->vocabulary->causes.texts.items[cause],
                     look->store);
    if (question->episode) {
        wly_episode_share_out(question->episode, &look->history, look->store);
    }
}

/* Answers the window's questions, and gathers the next one's. */
static void move_on(struct look *look)
{
    const struct wly_question *questions = look->questions;
    for (; look->next < look->end; look->next++) {
        answer(look, &questions[look->next]);
    }
    look->window = (struct wly_window){UINT64_MAX, UINT64_MAX};
    for (; look->end < look->count; look->end++) {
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
    return look->next == look->count;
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

static struct look begin_look(const struct wly_engine *engine, struct wly_step_store *store)
{
    return (struct look){.vocabulary = &engine->vocabulary,
                         .store = store,
                         .history = {.reader = engine->reader, .texts = &store->texts}};
}

static int look_at_part(struct wly_work *work, size_t part, unsigned worker,
                        struct whylate_error *error)
{
    (void)worker;
    (void)error;
    const struct wly_second_look *asked = work->context;
    size_t first = asked->questions.count * part / work->job_count;
    struct look look = begin_look(
        work->engine, asked->part_stores.items[asked->part_stores.count - work->job_count + part]);
    look.questions = asked->questions.items + first;
    look.count = asked->questions.count * (part + 1) / work->job_count - first;
    move_on(&look);
    read_windows(&look, work->engine->reader);
    wly_history_free(&look.history);
    return 0;
}

static int by_window(const void *left, const void *right)
{
    const struct wly_window *a = &((const struct wly_question *)left)->window;
    const struct wly_window *b = &((const struct wly_question *)right)->window;
    int order = WLY_COMPARE(a->since_ns, b->since_ns);
    return order ? order : WLY_COMPARE(a->until_ns, b->until_ns);
}

static void find_owners(struct wly_second_look *asked, struct wly_engine *engine)
{
    struct wly_stamped_steps *steps = &asked->store.stamped;
    for (size_t i = 0; i < asked->part_stores.count; i++) {
        struct wly_stamped_steps *part = &asked->part_stores.items[i]->stamped;
        for (; part->all.count; part->all.count--) {
            *WLY_APPEND(&steps->all) = part->all.items[part->all.count - 1];
        }
    }
    wly_find_owners(engine, steps);
    steps->all.count = 0;
}

/* Without the kernel's records a look finds only fields and shared work, which is not worth a whole
 * pass over the input, nor one window for each episode. */
void wly_second_look_answer(struct wly_second_look *asked, struct wly_engine *engine,
                            bool may_reread)
{
    struct whylate_reader *reader = engine->reader;
    bool has_kernel = false;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        has_kernel |= whylate_reader_stream(reader, i)->is_kernel;
    }
    struct look look = begin_look(engine, &asked->store);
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
        size_t parts = wly_reader_is_seekable(reader) ? 1 + kept / QUESTIONS_PER_PART : 1;
        struct wly_work work = {.engine = engine,
                                .context = asked,
                                .run = look_at_part,
                                .job_count = WLY_MIN(parts, MOST_PARTS)};
        for (size_t i = 0; i < work.job_count; i++) {
            *WLY_APPEND(&asked->part_stores) = wly_allocate(1, sizeof(struct wly_step_store));
        }
        wly_work_in_parallel(&work, NULL);
    }
    wly_history_free(&look.history);
    asked->questions.count = 0;
    wly_holdups_answer(&asked->holdups, reader, &engine->vocabulary, &asked->store, may_reread);
    find_owners(asked, engine);
}

void wly_second_look_free(struct wly_second_look *asked)
{
    wly_step_store_free(&asked->store);
    for (size_t i = 0; i < asked->part_stores.count; i++) {
        wly_step_store_free(asked->part_stores.items[i]);
        free(asked->part_stores.items[i]);
    }
    free(asked->part_stores.items);
    wly_holdups_free(&asked->holdups);
    free(asked->questions.items);
}
