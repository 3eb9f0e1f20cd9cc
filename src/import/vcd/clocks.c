/* Which signals are clocks, and which clock samples each channel. */
#include "base/error.h"
#include "base/words.h"
#include "import/vcd/doubt.h"
#include "import/vcd/waveform.h"

#define MOST_UNNAMED 4096 /* signals that are tried where no name says "clock" */
#define MOST_RIVALS 8

static bool is_named_a_clock(const char *name)
{
    return (strcasestr(name, "clk") || strcasestr(name, "clock") ||
            wly_name_has_word(name, "ck")) &&
           !wly_name_has_word(name, "en ena enable clken gate sel select rst reset req ack lock "
                                    "locked valid ready");
}

void wly_vcd_find_clocks(struct wly_waveform *waveform)
{
    const struct wly_vcd_design *design = &waveform->design;
    for (int round = 0; round < 2 && waveform->clock_variables.count == 0; round++) {
        waveform->clocks_are_named = round == 0;
        for (uint32_t i = 0; i < design->variables.count; i++) {
            const struct wly_vcd_variable *variable = &design->variables.items[i];
            if (variable->width == 1 &&
                (round == 0 ? is_named_a_clock(variable->name)
                            : waveform->clock_variables.count < MOST_UNNAMED)) {
                wly_vcd_want(&waveform->changes, variable);
                *WLY_APPEND(&waveform->clock_variables) = i;
            }
        }
    }
}

static uint32_t signal_of(const struct wly_waveform *waveform,
                          const struct wly_vcd_variable *variable)
{
    const uint64_t *code = variable->code.words;
    return (uint32_t)wly_map_get(&waveform->changes.by_code, code[0], code[1]) - 1;
}

struct rival {
    const struct wly_vcd_variable *variable;
    uint32_t signal;
    int affinity;  /* words that its name shares with a name of the channel */
    int distance;  /* in scopes, from the nearest pair */
    uint64_t hits; /* changes of the channel's wires that came with one of its edges */
};

struct contest {
    struct rival rivals[MOST_RIVALS];
    size_t count;
    uint64_t changes;
};

/* "wr_clk" and "wr_valid" share "wr". So do "write_clock" and "in_valid", by their meaning. */
static int affinity_of(const char *clock_name, const char *channel_path)
{
    static const char *const alike[] = {"in input i s slave w wr write enq push",
                                        "out output o m master r rd read deq pop"};
    const char *dot = strrchr(channel_path, '.');
    const char *channel_name = dot ? dot + 1 : channel_path;
    struct wly_name_words words;
    wly_words_split(clock_name, &words);
    int affinity = 0;
    for (int i = 0; i < words.count; i++) {
        affinity += 2 * wly_name_has_word(channel_name, words.items[i]);
    }
    for (size_t i = 0; i < WLY_COUNT_OF(alike); i++) {
        affinity += wly_words_have(&words, alike[i]) && wly_name_has_word(channel_name, alike[i]);
    }
    return affinity;
}

static bool is_nearer(const struct rival *a, const struct rival *b)
{
    return a->distance != b->distance ? a->distance < b->distance : a->affinity > b->affinity;
}

/* Keeps the nearest few, and of copies of one clock the nearest. */
static void enter(const struct wly_waveform *waveform, struct contest *contest, struct rival rival)
{
    const struct wly_vcd_signal *signals = waveform->changes.signals.items;
    struct rival *farthest = contest->rivals;
    for (struct rival *known = contest->rivals; known < contest->rivals + contest->count; known++) {
        if (signals[known->signal].shape == signals[rival.signal].shape) {
            *known = is_nearer(&rival, known) ? rival : *known;
            return;
        }
        farthest = is_nearer(farthest, known) ? known : farthest;
    }
    if (contest->count < MOST_RIVALS) {
        contest->rivals[contest->count++] = rival;
    } else if (is_nearer(&rival, farthest)) {
        *farthest = rival;
    }
}

/* The clocks that tick, by scope; and one of each shape, in `all`. */
struct directory {
    struct wly_vcd_watchers *by_scope;
    struct wly_vcd_watchers all;
};

static void list_clocks(const struct wly_waveform *waveform, struct directory *directory)
{
    const struct wly_vcd_signal *signals = waveform->changes.signals.items;
    uint64_t most_rises = 0;
    for (size_t i = 0; i < waveform->clock_variables.count; i++) {
        const uint32_t number = waveform->clock_variables.items[i];
        const uint32_t signal = signal_of(waveform, &waveform->design.variables.items[number]);
        most_rises = WLY_MAX(most_rises, signals[signal].rise_count);
    }
    struct wly_map shapes = {0};
    for (size_t i = 0; i < waveform->clock_variables.count; i++) {
        const uint32_t number = waveform->clock_variables.items[i];
        const struct wly_vcd_variable *variable = &waveform->design.variables.items[number];
        const struct wly_vcd_signal *signal = &signals[signal_of(waveform, variable)];
        /* Without a name to go by, it must be regular, and the busiest. */
        if (signal->rise_count < 2 ||
            (!waveform->clocks_are_named && (signal->rise_count < most_rises ||
                                             signal->least_interval != signal->most_interval))) {
            continue;
        }
        wly_vcd_watch(directory->by_scope, variable->scope, number);
        if (!wly_map_get(&shapes, signal->shape, 0) &&
            directory->all.channels.count < MOST_UNNAMED) {
            wly_map_put(&shapes, signal->shape, 0, true);
            *WLY_APPEND(&directory->all.channels) = number;
        }
    }
    wly_map_free(&shapes);
}

static void enter_all(const struct wly_waveform *waveform, struct contest *contest,
                      const struct wly_vcd_watchers *clocks, const char *name, int distance)
{
    for (size_t i = 0; i < WLY_MIN(clocks->channels.count, MOST_UNNAMED); i++) {
        const struct wly_vcd_variable *variable =
            &waveform->design.variables.items[clocks->channels.items[i]];
        enter(waveform, contest,
              (struct rival){variable, signal_of(waveform, variable),
                             affinity_of(variable->name, name), distance, 0});
    }
}

static void find_rivals(const struct wly_waveform *waveform, const struct directory *directory,
                        const struct wly_vcd_channel *channel, struct contest *contest)
{
    for (size_t i = 0; i < channel->pairs.count; i++) {
        const struct wly_vcd_pair *pair = &waveform->pairs.items[channel->pairs.items[i]];
        int distance = 0;
        for (uint32_t scope = pair->scope; scope != 0;
             scope = waveform->design.scopes.items[scope].parent) {
            enter_all(waveform, contest, &directory->by_scope[scope], pair->name, distance++);
        }
    }
    if (contest->count == 0) {
        enter_all(waveform, contest, &directory->all, channel->pair.name, 0);
    }
}

static int count_hits(struct wly_waveform *waveform, struct contest *contests,
                      struct whylate_error *error)
{
    struct wly_vcd_changes *changes = &waveform->changes;
    struct wly_vcd_watchers *watchers = wly_allocate(changes->signals.count, sizeof *watchers);
    int status = 0;
    for (uint32_t i = 0; i < waveform->channels.count; i++) {
        if (contests[i].count > 1) {
            wly_vcd_watch(watchers, waveform->channels.items[i].pair.valid.signal, i);
            wly_vcd_watch(watchers, waveform->channels.items[i].pair.ready.signal, i);
            status = 1;
        }
    }
    wly_vcd_replay_begin(changes);
    while (status > 0 && (status = wly_vcd_replay_step(changes, error)) > 0) {
        for (size_t i = 0; i < changes->changed.count && changes->step > 1; i++) {
            const struct wly_vcd_watchers *watching = &watchers[changes->changed.items[i]];
            for (size_t k = 0; k < watching->channels.count; k++) {
                struct contest *contest = &contests[watching->channels.items[k]];
                contest->changes++;
                for (size_t r = 0; r < contest->count; r++) {
                    contest->rivals[r].hits +=
                        wly_vcd_has_risen(changes, contest->rivals[r].signal);
                }
            }
        }
    }
    wly_vcd_watchers_free(watchers, changes->signals.count);
    return status;
}

/*
 * Flip-flops change with their clock, so the clock with the most hits wins. A clock and its half
 * both hit all changes of the half's domain; then the names decide, and else the slower wins. Where
 * few changes meet any edge, as when outputs have delays, only the names are left.
 */
static const struct rival *judge(const struct wly_waveform *waveform,
                                 const struct wly_vcd_channel *channel,
                                 const struct contest *contest)
{
    const struct wly_vcd_signal *signals = waveform->changes.signals.items;
    uint64_t most_hits = 0;
    for (size_t i = 0; i < contest->count; i++) {
        most_hits = WLY_MAX(most_hits, contest->rivals[i].hits);
    }
    const bool has_evidence = most_hits > 0 && 4 * most_hits >= contest->changes;
    const struct rival *best = NULL;
    const struct rival *tied = NULL;
    for (const struct rival *rival = contest->rivals; rival < contest->rivals + contest->count;
         rival++) {
        if (has_evidence && rival->hits < most_hits) {
            continue;
        }
        if (!best || is_nearer(rival, best)) {
            best = rival;
            tied = NULL;
        } else if (!is_nearer(best, rival)) {
            const bool is_slower =
                signals[rival->signal].rise_count < signals[best->signal].rise_count;
            tied = is_slower ? best : rival;
            best = is_slower ? rival : best;
        }
    }
    /* Sixteen changes that all meet the slower clock's edges are no chance. */
    if (tied && (!has_evidence || most_hits < 16)) {
        wly_vcd_doubt(waveform->source, "guessed_clock", WHYLATE_SEVERITY_SERIOUS,
                      wly_format_text("%s is sampled by %s, but %s fits as well",
                                      channel->pair.name, best->variable->name,
                                      tied->variable->name),
                      "Name its clock with --signals");
    }
    return best;
}

static const char *name_of(const struct wly_waveform *waveform, uint32_t signal)
{
    const struct wly_vcd_variable *variable = waveform->design.variables.items;
    while (signal_of(waveform, variable) != signal) {
        variable++;
    }
    return variable->name;
}

static uint32_t add_clock(struct wly_waveform *waveform, struct wly_map *by_shape, uint32_t number)
{
    const struct wly_vcd_signal *signal = &waveform->changes.signals.items[number];
    if (!wly_map_get(by_shape, signal->shape, 0)) {
        const struct wly_vcd_clock clock = {
            .signal = number,
            .name = name_of(waveform, number),
            /* A gated clock leaves edges out, but keeps to its grid. */
            .is_regular = signal->interval_divisor == signal->least_interval,
        };
        *WLY_APPEND(&waveform->clocks) = clock;
        waveform->clocks.items[waveform->clocks.count - 1].period =
            clock.is_regular ? signal->interval_divisor : 1;
        wly_map_put(by_shape, signal->shape, 0, waveform->clocks.count);
    }
    return (uint32_t)wly_map_get(by_shape, signal->shape, 0) - 1;
}

static int choose_clocks(struct wly_waveform *waveform, const struct contest *contests,
                         struct whylate_error *error)
{
    struct wly_map by_shape = {0};
    int status = 0;
    for (size_t i = 0; i < waveform->channels.count && status == 0; i++) {
        struct wly_vcd_channel *channel = &waveform->channels.items[i];
        const struct rival *best = judge(waveform, channel, &contests[i]);
        const uint32_t signal = best ? best->signal : channel->pair.clock;
        if (signal == WLY_VCD_NONE || waveform->changes.signals.items[signal].rise_count < 2) {
            status = wly_fail(error,
                              "%s: %s has no clock that rises twice; dump its clock, and if need "
                              "be name it with --signals",
                              wly_source_path(waveform->source), channel->pair.name);
        } else {
            channel->clock = add_clock(waveform, &by_shape, signal);
        }
    }
    wly_map_free(&by_shape);
    return status;
}

int wly_vcd_assign_clocks(struct wly_waveform *waveform, struct whylate_error *error)
{
    const size_t scope_count = waveform->design.scopes.count;
    struct directory directory = {.by_scope =
                                      wly_allocate(scope_count, sizeof *directory.by_scope)};
    list_clocks(waveform, &directory);
    struct contest *contests = wly_allocate(waveform->channels.count, sizeof *contests);
    for (size_t i = 0; i < waveform->channels.count; i++) {
        if (waveform->channels.items[i].pair.clock == WLY_VCD_NONE) {
            find_rivals(waveform, &directory, &waveform->channels.items[i], &contests[i]);
        }
    }
    wly_vcd_watchers_free(directory.by_scope, scope_count);
    free(directory.all.channels.items);
    const int status =
        count_hits(waveform, contests, error) < 0 ? -1 : choose_clocks(waveform, contests, error);
    free(contests);
    return status;
}
