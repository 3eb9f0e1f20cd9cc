/* Opening a slot trace, choosing its UEs, numbering its frames and keeping to its cap. All of this
 * happens between steps, on one thread, so the trace does not depend on the number of threads. */
#include "trace.h"

#include "base/error.h"

#include <whylate/read.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_PLAIN_UES = 256 /* traced, with trace_records auto */
};

static void set_number(struct whylate_recorder *recorder, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    whylate_recorder_set(recorder, key, text);
}

static void describe_run(const struct whylate_nr *nr, struct whylate_recorder *recorder)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    set_number(recorder, NR_PROPERTY_SLOT, nr->carrier.slot_ns);
    set_number(recorder, NR_PROPERTY_STEP, nr->carrier.slots_per_step);
    set_number(recorder, NR_PROPERTY_HARQ, scenario->n_harq);
    set_number(recorder, NR_PROPERTY_CELLS, scenario->n_cells);
    set_number(recorder, NR_PROPERTY_OFFSET, nr->carrier.proc_offset_ns);
    set_number(recorder, NR_PROPERTY_INTERRUPTION,
               nr->carrier.interruption_slots * nr->carrier.slot_ns);
    whylate_recorder_set(recorder, NR_PROPERTY_DL, scenario->dl ? "true" : "false");
    whylate_recorder_set(recorder, NR_PROPERTY_HARQ_FAIL,
                         scenario->harq_fail == NR_RLC_AM ? "rlc_am" : "drop");
    whylate_recorder_set(recorder, NR_PROPERTY_TRUNCATED, "false");
    whylate_recorder_set(recorder, NR_PROPERTY_GRANT_MODEL,
                         scenario->ul_grant_model == NR_GRANTS_BSR ? "bsr" : "lumped");
    char *seed = whylate_nr_scenario_get(scenario, "seed");
    whylate_recorder_set(recorder, "nr.seed", seed);
    free(seed);
}

static int define_probe(struct nr_trace *trace, int record, struct whylate_error *error)
{
    struct whylate_probe *probe = &trace->probes[record];
    int status = probe->gate == NULL
                     ? whylate_probe_define(trace->recorder, probe, &wly_nr_records[record])
                     : 0;
    if (status < 0) {
        return wly_fail(error, "cannot define the trace's events: %s; check the free space",
                        strerror(-status));
    }
    return 0;
}

/* The two ways of recording a data slot. Their events are defined only when they are used, so that
 * whoever asks a packed capture for `nack` is told that it has no such event, not that it has none.
 */
static const int plain_records[] = {NR_RECORD_SAMPLE,         NR_RECORD_SILENT_SAMPLE,
                                    WHYLATE_NR_EVENT_GRANT,   WHYLATE_NR_EVENT_TB_NEW,
                                    WHYLATE_NR_EVENT_TB_RETX, WHYLATE_NR_EVENT_ACK,
                                    WHYLATE_NR_EVENT_NACK};
static const int packed_records[] = {NR_RECORD_PACKED, NR_RECORD_STILL_SILENT};

static bool is_plain_record(int record)
{
    for (size_t i = 0; i < WLY_COUNT_OF(plain_records); i++) {
        if (plain_records[i] == record) {
            return true;
        }
    }
    return false;
}

/* A capture stores a field as its change since the last event of the same number modulo 16, so the
 * frequent events, which are these and the causes of blocks, are defined together. */
static int define_slot_probes(struct nr_trace *trace, bool packs, struct whylate_error *error)
{
    const int *records = packs ? packed_records : plain_records;
    for (size_t i = 0; i < (packs ? WLY_COUNT_OF(packed_records) : WLY_COUNT_OF(plain_records));
         i++) {
        if (define_probe(trace, records[i], error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int define_probes(struct nr_trace *trace, int end, struct whylate_error *error)
{
    static const int frequent[] = {WHYLATE_NR_EVENT_CQI, NR_RECORD_WAIT_BLOCK,
                                   NR_RECORD_WAIT_RESEND};
    int status = 0;
    for (int record = 0; status == 0 && record < end; record++) {
        bool is_later = is_plain_record(record) || record == frequent[0] || record == frequent[1] ||
                        record == frequent[2];
        status = is_later ? 0 : define_probe(trace, record, error);
    }
    for (size_t i = 0; status == 0 && i < WLY_COUNT_OF(frequent); i++) {
        status = define_probe(trace, frequent[i], error);
    }
    return status;
}

static bool is_other_capture(const char *directory)
{
    struct whylate_reader *reader = whylate_reader_open(directory, NULL, NULL);
    bool is_other = reader != NULL && whylate_reader_stream_count(reader) > 0 &&
                    whylate_reader_property(reader, NR_PROPERTY_SLOT) == NULL;
    whylate_reader_close(reader);
    return is_other;
}

/* Begins the capture, or after a flush a further part of it. */
static int start_recording(const struct whylate_nr *nr, bool is_first, struct whylate_error *error)
{
    struct nr_trace *trace = nr->trace;
    if (trace->directory == NULL) {
        trace->recorder = whylate_recorder_default();
        if (trace->recorder == NULL) {
            return wly_fail(error, "this process is not being recorded; name a capture directory");
        }
    } else if (is_first && is_other_capture(trace->directory)) {
        return wly_fail(error, "%s holds a capture that is no slot trace; name another directory",
                        trace->directory);
    } else {
        struct whylate_collect_options options = {
            .replace = is_first, .append = !is_first, .without_switches = true};
        trace->collector = whylate_collector_start(trace->directory, &options, error);
        if (trace->collector == NULL) {
            return -1;
        }
        trace->recorder = whylate_recorder_open(trace->directory);
        if (trace->recorder == NULL) {
            return wly_fail(error, "%s: cannot record: %s; choose another directory",
                            trace->directory, strerror(errno));
        }
    }
    memset(trace->probes, 0, sizeof trace->probes);
    describe_run(nr, trace->recorder);
    return define_probes(trace, nr->scenario->edge.on ? NR_RECORD_PACKED : NR_RADIO_RECORDS, error);
}

static void settle(const struct whylate_nr *nr, const struct nr_env *env)
{
    if (env->trace != NULL && env->trace->holds_back) {
        wly_nr_observe_settle(env, nr->info.step * nr_step_ns(nr));
    }
}

static int stop_recording(const struct whylate_nr *nr, struct whylate_error *error)
{
    struct nr_trace *trace = nr->trace;
    for (int i = 0; i < nr->info.envs; i++) {
        if (trace->envs[i] != NULL) {
            settle(nr, &nr->envs[i]);
            whylate_stream_close(trace->envs[i]->stream);
            trace->envs[i]->stream = NULL;
        }
    }
    if (trace->recorder != NULL) {
        set_number(trace->recorder, NR_PROPERTY_REFUSED, trace->refused);
    }
    int closed = trace->directory != NULL ? whylate_recorder_close(trace->recorder) : 0;
    int status = trace->collector != NULL ? whylate_collector_stop(trace->collector, error) : 0;
    trace->recorder = NULL;
    trace->collector = NULL;
    if (status == 0 && closed < 0) {
        return wly_fail(error, "cannot save the trace: %s; check the free space",
                        strerror(-closed));
    }
    return status;
}

int whylate_nr_trace_open(struct whylate_nr *nr, const char *capture_directory,
                          struct whylate_error *error)
{
    if (nr->trace != NULL) {
        return wly_fail(error, "a trace is already open; close it first");
    }
    struct nr_trace *trace = nr->trace = wly_allocate(1, sizeof *trace);
    trace->directory = capture_directory != NULL ? wly_copy_text(capture_directory) : NULL;
    trace->envs = wly_allocate(nr->info.envs, sizeof(struct nr_env_trace *));
    bool is_off_grid = nr->scenario->edge.on || nr->scenario->ul_mini_slot_symbols != NR_UNSET;
    trace->clock = wly_nr_clock(nr->carrier.slot_ns, is_off_grid ? 1 : nr->carrier.proc_offset_ns);
    if (start_recording(nr, true, error) < 0) {
        whylate_nr_trace_close(nr, NULL);
        return -1;
    }
    /* The program may change its directory before a flush. */
    char *whole_path = trace->directory != NULL ? realpath(trace->directory, NULL) : NULL;
    if (whole_path != NULL) {
        free(trace->directory);
        trace->directory = whole_path;
    }
    return 0;
}

static uint64_t ticks_now(const struct whylate_nr *nr, const struct nr_env_trace *trace)
{
    return nr_ticks(trace, nr_first_slot(nr) * nr->carrier.slot_ns);
}

static void write_story(void *context, int record, uint64_t ticks, uint64_t id,
                        const uint64_t *values)
{
    struct nr_env_trace *trace = context;
    if (trace->rows_left >= 0) {
        nr_write(trace, record, ticks, id, values, wly_nr_records[record].field_count);
    }
}

static void begin_episode(const struct whylate_nr *nr, const struct nr_env *env,
                          struct nr_env_trace *trace)
{
    trace->origin_ticks = nr->earlier_runs_ns / trace->tick_ns;
    NR_WRITE(trace, NR_RECORD_EPISODE, ticks_now(nr, trace), 0, nr->run, env->episode,
             nr->earlier_runs_ns);
}

static int open_stream(const struct whylate_nr *nr, const struct nr_env *env, int64_t envs,
                       struct whylate_error *error)
{
    /* Rings are large enough for a collector that looks in now and then, unless they are many. */
    const size_t all_rings_bytes = 32 << 20;
    size_t ring_bytes = 4 << 20;
    while (ring_bytes > 64 << 10 && ring_bytes * envs > all_rings_bytes) {
        ring_bytes /= 2;
    }
    char role[32];
    snprintf(role, sizeof role, NR_STREAM_ROLE "%d", env->index);
    struct whylate_stream_options options = {.role = role,
                                             .clock = &nr->trace->clock,
                                             .ring_bytes = ring_bytes,
                                             .when_full = WHYLATE_FULL_WAIT};
    struct nr_env_trace *trace = nr->trace->envs[env->index];
    trace->stream = whylate_stream_open(nr->trace->recorder, &options);
    if (trace->stream == NULL) {
        return wly_fail(
            error, "cannot make a ring for env %d: %s; trace fewer envs, or free shared memory",
            env->index, strerror(errno));
    }
    begin_episode(nr, env, trace);
    return 0;
}

static struct nr_env_trace *new_env_trace(const struct whylate_nr *nr, const struct nr_env *env)
{
    struct nr_env_trace *trace = wly_allocate(1, sizeof *trace);
    trace->probes = nr->trace->probes;
    trace->tick_ns = (int64_t)nr->trace->clock.period_num;
    trace->teller = (struct nr_teller){write_story, trace, nr->carrier.slot_ns / trace->tick_ns};
    trace->last_block = (uint64_t)env->index << 40;
    return trace;
}

static uint64_t channel_of(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                           int direction)
{
    return nr_channel(env->index, ue, direction, nr->run + env->episode);
}

/* Where the UE's watch is, or belongs. */
static size_t place_of(const struct nr_env_trace *trace, int ue)
{
    size_t place = trace->watches.count;
    while (place > 0 && trace->watches.items[place - 1].ue >= ue) {
        place--;
    }
    return place;
}

static bool is_watched(const struct nr_env_trace *trace, size_t place, int ue)
{
    return place < trace->watches.count && trace->watches.items[place].ue == ue;
}

static void watch_ue(const struct whylate_nr *nr, struct nr_env *env, struct nr_env_trace *trace,
                     int ue)
{
    size_t place = place_of(trace, ue);
    if (is_watched(trace, place, ue)) {
        return;
    }
    WLY_APPEND(&trace->watches);
    struct nr_watch *watch = &trace->watches.items[place];
    memmove(watch + 1, watch, (trace->watches.count - 1 - place) * sizeof *watch);
    *watch = (struct nr_watch){.ue = ue,
                               .ul_queue_bytes = -1,
                               .preambles =
                                   env->links[WHYLATE_NR_UL][ue].counters[NR_COUNT_RACH_PREAMBLES]};
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        watch->links[direction].due_ns = NR_NEVER;
        watch->links[direction].refused = env->links[direction][ue].counters[NR_COUNT_REFUSED];
        watch->links[direction].finished_count = env->links[direction][ue].finished_count;
        watch->links[direction].story =
            (struct nr_story){.teller = &trace->teller,
                              .channel = channel_of(nr, env, ue, direction),
                              .wait = env->ues[ue].wait};
    }
    NR_WRITE(trace, NR_RECORD_ATTACH, ticks_now(nr, trace), 0, ue);
    env->trace = trace;
}

/* Leaves the UE's frames, jobs and commands as if no trace had seen them. */
void wly_nr_forget_numbers(const struct whylate_nr *nr, const struct nr_env *env, int ue)
{
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        const struct nr_link *link = &env->links[direction][ue];
        for (int i = 0; i < link->frame_count; i++) {
            link->frames[i].number = -1;
        }
    }
    for (int i = 0; i < env->edge.job_count; i++) {
        env->jobs[i].number = env->jobs[i].ue == ue ? -1 : env->jobs[i].number;
    }
    for (int i = 0; env->loops != NULL && ue < nr->info.ues && i < env->loops[ue].command_count;
         i++) {
        nr_commands_of(nr, env, ue)[i].number = -1;
    }
}

static void unwatch_ue(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    struct nr_env_trace *trace = env->trace;
    size_t place = trace != NULL ? place_of(trace, ue) : 0;
    if (trace == NULL || !is_watched(trace, place, ue)) {
        return;
    }
    settle(nr, env);
    struct nr_watch *watch = &trace->watches.items[place];
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        free(watch->links[direction].story.frames.items);
        free(watch->links[direction].blocks);
    }
    wly_nr_forget_numbers(nr, env, ue);
    memmove(watch, watch + 1, (--trace->watches.count - place) * sizeof *watch);
    env->trace = trace->watches.count > 0 ? trace : NULL;
}

static void unwatch_all(struct whylate_nr *nr)
{
    for (struct nr_env *env = nr->envs; env < nr->envs + nr->info.envs; env++) {
        while (env->trace != NULL) {
            unwatch_ue(nr, env, env->trace->watches.items[env->trace->watches.count - 1].ue);
        }
    }
}

/* For a failure in a call that cannot report it. The next flush or close does. */
static void give_up(struct whylate_nr *nr)
{
    nr->trace->has_failed = true;
    unwatch_all(nr);
    stop_recording(nr, NULL);
}

/* Whether the trace is recording, after starting it again if it was flushed. */
bool wly_nr_trace_go_on(struct whylate_nr *nr)
{
    struct nr_trace *trace = nr->trace;
    if (trace->recorder != NULL || trace->truncated || trace->has_failed) {
        return trace->recorder != NULL;
    }
    int status = start_recording(nr, false, &trace->failure);
    for (int i = 0; status == 0 && i < nr->info.envs; i++) {
        if (trace->envs[i] != NULL) {
            status = open_stream(nr, &nr->envs[i], trace->stream_count, &trace->failure);
        }
    }
    if (status < 0) {
        give_up(nr);
    }
    return status == 0;
}

static int report_failure(const struct nr_trace *trace, struct whylate_error *error)
{
    return trace->has_failed
               ? wly_fail(error, "the trace stopped early: %s", trace->failure.message)
               : 0;
}

static int select_traced(const struct whylate_nr *nr, int env, int ue, struct nr_selection *chosen,
                         struct whylate_error *error)
{
    if (nr->trace == NULL) {
        return wly_fail(error, "no trace is open; open one first");
    }
    return wly_nr_select(nr, env, ue, chosen, error);
}

int whylate_nr_trace_attach(struct whylate_nr *nr, int env, int ue, struct whylate_error *error)
{
    struct nr_selection chosen;
    if (select_traced(nr, env, ue, &chosen, error) < 0) {
        return -1;
    }
    struct nr_trace *trace = nr->trace;
    if (!wly_nr_trace_go_on(nr)) {
        return report_failure(trace, error);
    }
    for (int i = chosen.first_env; !trace->truncated && i < chosen.end_env; i++) {
        if (trace->envs[i] == NULL) {
            int64_t envs = nr_max(chosen.end_env - chosen.first_env, trace->stream_count * 8);
            trace->envs[i] = new_env_trace(nr, &nr->envs[i]);
            if (open_stream(nr, &nr->envs[i], envs, error) < 0) {
                free(trace->envs[i]);
                trace->envs[i] = NULL;
                return -1;
            }
            trace->stream_count++;
        }
        for (int j = chosen.first_ue; j < chosen.end_ue; j++) {
            watch_ue(nr, &nr->envs[i], trace->envs[i], j);
        }
    }
    return 0;
}

int whylate_nr_trace_detach(struct whylate_nr *nr, int env, int ue, struct whylate_error *error)
{
    struct nr_selection chosen;
    if (select_traced(nr, env, ue, &chosen, error) < 0) {
        return -1;
    }
    for (int i = chosen.first_env; i < chosen.end_env; i++) {
        for (int j = chosen.end_ue - 1; j >= chosen.first_ue; j--) {
            unwatch_ue(nr, &nr->envs[i], j);
        }
    }
    return 0;
}

/* The model admits a whole step's frames at its start, so that is when they are refused. */
static void tell_refusals(struct whylate_nr *nr, const struct nr_env *env, struct nr_watch *watch,
                          int direction)
{
    int64_t refused = env->links[direction][watch->ue].counters[NR_COUNT_REFUSED];
    for (int64_t *told = &watch->links[direction].refused; *told < refused; ++*told) {
        NR_WRITE_ROW(env->trace, NR_RECORD_REFUSED, ticks_now(nr, env->trace),
                     NR_FIRST_REFUSED_NUMBER + nr->trace->refused, watch->ue, direction);
        nr->trace->refused++;
    }
}

static void number_frames(struct whylate_nr *nr, struct nr_env *env, int direction)
{
    struct nr_env_trace *trace = env->trace;
    for (size_t i = 0; i < trace->watches.count; i++) {
        struct nr_link_watch *seen = &trace->watches.items[i].links[direction];
        struct nr_link *link = &env->links[direction][trace->watches.items[i].ue];
        int first_new = link->frame_count;
        while (first_new > 0 && link->frames[first_new - 1].arrival_slot >= nr_first_slot(nr)) {
            first_new--;
        }
        for (int j = first_new; j < link->frame_count; j++) {
            link->frames[j].number = nr->trace->frames++;
            seen->due_ns = nr_min(seen->due_ns, link->frames[j].arrival_slot * nr->carrier.slot_ns);
        }
        trace->due_ns = nr_min(trace->due_ns, seen->due_ns);
        tell_refusals(nr, env, &trace->watches.items[i], direction);
    }
}

static int64_t count_watched(const struct whylate_nr *nr)
{
    int64_t watched = 0;
    for (const struct nr_env *env = nr->envs; env < nr->envs + nr->info.envs; env++) {
        watched += env->trace != NULL ? (int64_t)env->trace->watches.count : 0;
    }
    return watched;
}

/* Each env may use a part of the rows that are left, by its number of traced UEs. */
void wly_nr_trace_begin_step(struct whylate_nr *nr)
{
    int64_t watched = wly_nr_trace_go_on(nr) ? count_watched(nr) : 0;
    int chosen = nr->scenario->trace_records;
    bool packs = chosen == NR_RECORDS_AUTO ? watched > MOST_PLAIN_UES : chosen == NR_RECORDS_PACKED;
    if (watched == 0) {
        return;
    }
    if (define_slot_probes(nr->trace, packs, &nr->trace->failure) < 0) {
        give_up(nr);
    }
    if (packs && nr->trace->collector != NULL) {
        whylate_collector_hurry(nr->trace->collector);
    }
    struct nr_env *end = nr->envs + nr->info.envs;
    int64_t rows = nr->scenario->max_events - nr->trace->rows;
    for (struct nr_env *env = nr->envs; env < end; env++) {
        if (env->trace != NULL) {
            env->trace->packs = packs;
            env->trace->holds_back = nr->scenario->edge.on;
            env->trace->allowed_rows = rows * (int64_t)env->trace->watches.count / watched;
            env->trace->rows_left = env->trace->allowed_rows;
            env->trace->due_ns = NR_NEVER;
            wly_nr_traffic_admit(nr, env);
            number_frames(nr, env, WHYLATE_NR_UL);
        }
    }
    for (struct nr_env *env = nr->envs; nr->info.dl && env < end; env++) {
        if (env->trace != NULL) {
            number_frames(nr, env, WHYLATE_NR_DL);
        }
    }
}

static void count_rows(struct nr_trace *trace, const struct nr_env_trace *env)
{
    trace->rows += env->allowed_rows - env->rows_left;
    trace->truncated |= env->rows_left < 0;
}

static void stop_if_truncated(struct whylate_nr *nr)
{
    if (nr->trace->truncated) {
        whylate_recorder_set(nr->trace->recorder, NR_PROPERTY_TRUNCATED, "true");
        whylate_recorder_set(nr->trace->recorder, WHYLATE_PROPERTY_OMISSION, NR_TRUNCATION_WARNING);
        unwatch_all(nr);
    }
}

void wly_nr_trace_end_step(struct whylate_nr *nr)
{
    bool was_truncated = nr->trace->truncated;
    for (int i = 0; i < nr->info.envs; i++) {
        const struct nr_env_trace *trace = nr->trace->envs[i];
        if (trace == NULL || trace->stream == NULL) {
            continue;
        }
        whylate_stream_advance(trace->stream,
                               trace->holds_back ? trace->held_from_ticks : ticks_now(nr, trace));
        if (nr->envs[i].trace != NULL) {
            count_rows(nr->trace, trace);
        }
    }
    if (!was_truncated) {
        stop_if_truncated(nr);
    }
}

void wly_nr_trace_before_reset(struct whylate_nr *nr, const struct nr_env *env)
{
    if (env->trace != NULL && env->loops != NULL) {
        env->trace->holds_back = true;
        wly_nr_observe_loops_flushed(nr, env);
    }
}

/* After the env's reset. Where the clock went back to 0, its stream's runs on. */
void wly_nr_trace_reset(struct whylate_nr *nr, const struct nr_env *env)
{
    struct nr_env_trace *trace = nr->trace->envs[env->index];
    if (trace == NULL || trace->stream == NULL) {
        return;
    }
    begin_episode(nr, env, trace);
    if (env->trace == NULL) {
        return;
    }
    trace->allowed_rows = nr->scenario->max_events - nr->trace->rows;
    trace->rows_left = trace->allowed_rows;
    uint64_t ticks = ticks_now(nr, trace);
    for (size_t i = 0; i < trace->watches.count; i++) {
        struct nr_watch *watch = &trace->watches.items[i];
        watch->sampled = false;
        watch->ul_queue_bytes = -1;
        for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
            tell_refusals(nr, env, watch, direction);
            struct nr_story story = watch->links[direction].story;
            wly_nr_story_reset(&story, ticks, channel_of(nr, env, watch->ue, direction));
            free(watch->links[direction].blocks);
            watch->links[direction] = (struct nr_link_watch){
                .story = story, .due_ns = NR_NEVER, .refused = watch->links[direction].refused};
        }
        NR_WRITE_ROW(trace, WHYLATE_NR_EVENT_RESET, ticks, 0, watch->ue, WHYLATE_NR_UL);
    }
    count_rows(nr->trace, trace);
    stop_if_truncated(nr);
}

bool whylate_nr_trace_truncated(const struct whylate_nr *nr)
{
    return nr->trace != NULL && nr->trace->truncated;
}

int whylate_nr_trace_flush(struct whylate_nr *nr, struct whylate_error *error)
{
    if (nr->trace == NULL || nr->trace->directory == NULL) {
        return 0;
    }
    return stop_recording(nr, error) < 0 ? -1 : report_failure(nr->trace, error);
}

int whylate_nr_trace_close(struct whylate_nr *nr, struct whylate_error *error)
{
    struct nr_trace *trace = nr->trace;
    if (trace == NULL) {
        return 0;
    }
    unwatch_all(nr);
    int status = stop_recording(nr, error) < 0 ? -1 : report_failure(trace, error);
    for (int i = 0; i < nr->info.envs; i++) {
        if (trace->envs[i] != NULL) {
            free(trace->envs[i]->watches.items);
            free(trace->envs[i]->held.items);
            free(trace->envs[i]->held_values.items);
            free(trace->envs[i]);
        }
    }
    free(trace->envs);
    free(trace->directory);
    free(trace);
    nr->trace = NULL;
    return status;
}
