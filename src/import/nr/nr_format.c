/* Saved slot traces of the NR model or of isaac-net: replays their tables as the records that the
 * model itself writes. Causes come from their own table, or else are inferred from the rest. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/map.h"
#include "import/nr/silence.h"

enum {
    MOMENTS_PER_READ = 4096,
    MAX_OPEN_FRAMES = 4096
};

struct ue {
    int64_t robot;
    struct nr_story stories[2];
    enum nr_wait access_wait;
    bool in_rlf, in_handover;
    struct wly_nr_link links[2];
};

struct env {
    struct replay *replay;
    int64_t index, run, episode;
    uint32_t stream;
    struct nr_teller teller;
    WLY_ARRAY(struct ue *) ues;
    bool begun;
};

struct replay {
    struct wly_source *source;
    struct wly_nr_saved saved;
    struct wly_nr_timeline timeline;
    struct wly_nr_places places;
    struct wly_nr_habits habits;
    struct whylate_exact_clock clock;
    uint32_t events[NR_RECORDS];
    /* For each field of the rows' records; NULL for the channel. */
    const struct nr_column *columns[NR_RECORDS][WHYLATE_MAX_FIELDS];
    bool has_warned_of_silence;

    /* Of this pass */
    size_t next_moment;
    WLY_ARRAY(struct env *) envs; /* by index; NULL where there is none */
    struct wly_map ues;           /* by env and robot */
    struct wly_map blocks;        /* by channel, process and bytes, to the block's id */
    uint64_t block_count;
};

static enum wly_match recognise(const struct wly_glimpse *glimpse)
{
    return wly_nr_part_of(glimpse) != WLY_NR_NO_PART ? WLY_CERTAIN : WLY_NO_MATCH;
}

static void push(void *context, int record, uint64_t ticks, uint64_t id, const uint64_t *values)
{
    const struct env *env = context;
    const struct replay *replay = env->replay;
    wly_source_push(replay->source,
                    &(struct whylate_record){.time_ns = ticks * replay->timeline.tick_ns,
                                             .id = id,
                                             .values = values,
                                             .ticks = ticks,
                                             .stream = env->stream,
                                             .event = replay->events[record]});
}

static void push_row(struct env *env, int record, uint64_t ticks, uint64_t id, const void *row,
                     uint64_t channel)
{
    uint64_t values[WHYLATE_MAX_FIELDS];
    const struct whylate_event *event = &wly_nr_records[record];
    for (uint32_t i = 0; i < event->field_count; i++) {
        const struct nr_column *column = env->replay->columns[record][i];
        values[i] = column ? wly_nr_cell_word(column, row, event->fields[i].type) : channel;
    }
    push(env, record, ticks, id, values);
}

static struct env *env_of(struct replay *replay, int64_t index)
{
    struct env **slot = WLY_AT(&replay->envs, index);
    if (!*slot) {
        char role[32];
        snprintf(role, sizeof role, NR_STREAM_ROLE "%" PRId64, index);
        struct whylate_stream_info info = {
            .role = role, .clock_name = NR_CLOCK_NAME, .clock = &replay->clock};
        struct env *env = wly_allocate(1, sizeof *env);
        env->replay = replay;
        env->index = index;
        env->stream = wly_source_stream(replay->source, (uint64_t)index, &info);
        env->teller =
            (struct nr_teller){push, env, replay->saved.slot_ns / replay->timeline.tick_ns};
        *slot = env;
    }
    return *slot;
}

static void restart_ue(const struct env *env, struct ue *ue, uint64_t ticks)
{
    for (int direction = 0; direction < 2; direction++) {
        wly_nr_story_reset(&ue->stories[direction], ticks,
                           nr_channel(env->index, ue->robot, direction, env->run + env->episode));
        wly_nr_link_clear(&ue->links[direction]);
    }
    ue->access_wait = NR_WAIT_NONE;
    ue->in_rlf = false;
    ue->in_handover = false;
}

static struct ue *ue_of(struct env *env, int64_t robot, uint64_t ticks)
{
    struct ue *ue = wly_map_get_pointer(&env->replay->ues, env->index, robot);
    if (!ue) {
        ue = wly_allocate(1, sizeof *ue);
        ue->robot = robot;
        ue->stories[WHYLATE_NR_UL].teller = &env->teller;
        ue->stories[WHYLATE_NR_DL].teller = &env->teller;
        restart_ue(env, ue, ticks);
        *WLY_APPEND(&env->ues) = ue;
        wly_map_put(&env->replay->ues, env->index, robot, (uintptr_t)ue);
        push(env, NR_RECORD_ATTACH, ticks, 0, (const uint64_t[]){robot});
    }
    return ue;
}

static void enter_episode(struct env *env, const struct wly_nr_moment *moment, uint64_t ticks)
{
    if (env->begun && env->run == moment->run && env->episode == moment->episode) {
        return;
    }
    env->begun = true;
    env->run = moment->run;
    env->episode = moment->episode;
    push(env, NR_RECORD_EPISODE, ticks, 0,
         (const uint64_t[]){moment->run, moment->episode, moment->origin_ns});
    for (size_t i = 0; i < env->ues.count; i++) {
        restart_ue(env, env->ues.items[i], ticks);
    }
}

static void update_wait(struct ue *ue, uint64_t ticks)
{
    enum nr_wait wait = ue->in_handover ? NR_WAIT_HANDOVER : ue->access_wait;
    for (int direction = 0; direction < 2; direction++) {
        wly_nr_story_wait(&ue->stories[direction], ticks, ue->in_rlf ? NR_WAIT_RLF : wait);
    }
}

static void replay_block(struct env *env, struct ue *ue, const struct whylate_nr_event *row,
                         uint64_t ticks)
{
    struct replay *replay = env->replay;
    struct nr_story *story = &ue->stories[row->dir];
    bool is_new = row->event == WHYLATE_NR_EVENT_TB_NEW;
    /* With mini-slots a process may send several blocks in a slot. */
    uint64_t key = (uint64_t)row->lo << 11 ^ (uint64_t)row->pid << 1 ^ (row->hi == row->lo);
    if (is_new || !wly_map_get(&replay->blocks, story->channel, key)) {
        wly_map_put(&replay->blocks, story->channel, key, ++replay->block_count);
    }
    /* A handover is seen late, so its interruption may be over sooner than reckoned. */
    if (ue->in_handover) {
        ue->in_handover = false;
        update_wait(ue, ticks);
    }
    struct nr_sent_block block = {row->lo,  row->hi,          row->n_rbg, row->mcs,
                                  row->ntx, NR_LIMIT_UNKNOWN, is_new};
    wly_nr_story_send(story, ticks, &block);
    push_row(env, (int)row->event, ticks, wly_map_get(&replay->blocks, story->channel, key), row,
             story->channel);
}

static int replay_frame(struct env *env, struct nr_story *story, const struct whylate_nr_event *row,
                        uint64_t ticks, struct whylate_error *error)
{
    if (row->frame < 0) {
        wly_source_warn(env->replay->source, "events of frames without a number were left out");
        return 0;
    }
    if (row->event != WHYLATE_NR_EVENT_ARRIVAL) {
        wly_nr_story_leave(story, ticks, row->frame);
    } else if (story->frames.count == MAX_OPEN_FRAMES) {
        return wly_fail(error,
                        "%s: robot %" PRId64
                        " has more than %d frames queued; keep the rows that end frames",
                        wly_source_path(env->replay->source), row->robot, MAX_OPEN_FRAMES);
    }
    push_row(env, (int)row->event, ticks, row->frame, row, 0);
    if (row->event == WHYLATE_NR_EVENT_ARRIVAL) {
        struct wly_nr_place place = wly_nr_place_of(&env->replay->places, row);
        wly_nr_story_arrive(story, ticks, row->frame, place.lo, place.hi);
    }
    return 0;
}

static int replay_event(struct env *env, struct ue *ue, const struct whylate_nr_event *row,
                        uint64_t ticks, struct whylate_error *error)
{
    if (!env->replay->saved.has_causes) {
        wly_nr_follow(ue->links, &env->replay->habits, row);
    }
    if (row->event == WHYLATE_NR_EVENT_ARRIVAL || row->event >= WHYLATE_NR_EVENT_DELIVERED) {
        return replay_frame(env, &ue->stories[row->dir], row, ticks, error);
    }
    if (row->event == WHYLATE_NR_EVENT_TB_NEW || row->event == WHYLATE_NR_EVENT_TB_RETX) {
        replay_block(env, ue, row, ticks);
        return 0;
    }
    push_row(env, (int)row->event, ticks, 0, row, 0);
    if (row->event >= WHYLATE_NR_EVENT_HANDOVER && row->event <= WHYLATE_NR_EVENT_RLF_END) {
        /* The change of cell that ends a link failure brings no interruption of its own. */
        ue->in_handover = row->event == WHYLATE_NR_EVENT_HANDOVER && !ue->in_rlf;
        ue->in_rlf = row->event == WHYLATE_NR_EVENT_HANDOVER ? ue->in_rlf
                                                             : row->event == WHYLATE_NR_EVENT_RLF;
        update_wait(ue, ticks);
    }
    return 0;
}

static void replay_silence(struct replay *replay, struct ue *ue,
                           const struct whylate_nr_sample *row, uint64_t ticks)
{
    struct nr_story *story = &ue->stories[row->dir];
    struct nr_silences silences =
        wly_nr_infer_silence(&ue->links[row->dir], &replay->habits, story, row);
    if (wly_nr_story_silence(story, ticks, silences) && !replay->has_warned_of_silence) {
        replay->has_warned_of_silence = true;
        wly_source_warn(replay->source,
                        "the tables do not say whether some silent slots went to other UEs, or "
                        "waited for a grant, a buffer report or HARQ, so these are `unknown`; "
                        "the run's %sul_harq_rtt_slots and rlc_retx_slots in the meta file may "
                        "settle them",
                        replay->saved.grants == WLY_NR_GRANTS_UNKNOWN ? "ul_grant_model, " : "");
    }
}

static void replay_cause(struct replay *replay, const struct wly_nr_moment *moment, uint64_t ticks)
{
    const struct nr_cause_row *row = &replay->saved.causes.items[moment->row];
    const struct whylate_nr_event *event = wly_nr_event_of(&replay->saved, row);
    struct env *env = env_of(replay, row->env);
    enter_episode(env, moment, ticks);
    ue_of(env, row->robot, ticks);
    push_row(env, (int)row->record, ticks, row->frame, event ? (const void *)event : row,
             nr_channel(row->env, row->robot, row->dir, row->run + row->episode));
}

static void replay_sample(struct replay *replay, const struct wly_nr_moment *moment, uint64_t ticks)
{
    const struct whylate_nr_sample *row = &replay->saved.samples.items[moment->row];
    struct env *env = env_of(replay, row->env);
    enter_episode(env, moment, ticks);
    struct ue *ue = ue_of(env, row->robot, ticks);
    if (moment->kind == WLY_NR_NEXT_ACCESS) {
        ue->access_wait = nr_wait_of_access(row->access);
        update_wait(ue, ticks);
    } else {
        bool is_silent = row->dir == WHYLATE_NR_UL && row->tx == 0;
        push_row(env, is_silent ? NR_RECORD_SILENT_SAMPLE : NR_RECORD_SAMPLE, ticks, 0, row, 0);
        if (row->tx == 0 && !replay->saved.has_causes) {
            replay_silence(replay, ue, row, ticks);
        }
    }
}

static int replay_moment(struct replay *replay, const struct wly_nr_moment *moment,
                         struct whylate_error *error)
{
    uint64_t ticks = (uint64_t)(moment->time_ns / replay->timeline.tick_ns);
    if (moment->kind == WLY_NR_CAUSE) {
        replay_cause(replay, moment, ticks);
        return 0;
    }
    if (moment->kind >= WLY_NR_SLOT_SAMPLE) {
        replay_sample(replay, moment, ticks);
        return 0;
    }
    const struct whylate_nr_event *row = &replay->saved.events.items[moment->row];
    struct env *env = env_of(replay, row->env);
    if (moment->kind != WLY_NR_RESUMED) {
        enter_episode(env, moment, ticks);
    }
    struct ue *ue = ue_of(env, row->robot, ticks);
    if (moment->kind == WLY_NR_IN_ORDER) {
        wly_nr_story_in_order(&ue->stories[row->dir], ticks, row->frame);
    } else if (moment->kind == WLY_NR_RESUMED) {
        ue->in_handover = false;
        update_wait(ue, ticks);
    } else {
        return replay_event(env, ue, row, ticks, error);
    }
    return 0;
}

static int read_some(void *state, struct whylate_error *error)
{
    struct replay *replay = state;
    const struct wly_nr_moment *moments = replay->timeline.moments.items;
    size_t count = replay->timeline.moments.count;
    for (size_t i = 0; replay->next_moment == 0 && i < replay->saved.pairs.count; i++) {
        const struct whylate_nr_pair *pair = &replay->saved.pairs.items[i];
        ue_of(env_of(replay, pair->env), pair->robot,
              count > 0 ? moments[0].time_ns / replay->timeline.tick_ns : 0);
    }
    for (size_t end = WLY_MIN(replay->next_moment + MOMENTS_PER_READ, count);
         replay->next_moment < end;) {
        if (replay_moment(replay, &moments[replay->next_moment++], error) < 0) {
            return -1;
        }
    }
    wly_source_progress(replay->source, replay->next_moment, count);
    if (replay->next_moment == count) {
        return 0;
    }
    wly_source_promise(replay->source, (uint64_t)moments[replay->next_moment].time_ns);
    return 1;
}

static const struct nr_column *column_of(int record, const char *field)
{
    if (nr_row_kind_of(record) < WHYLATE_NR_EVENT_KINDS) {
        return wly_nr_find_column(&wly_nr_event_columns, field);
    }
    return nr_is_frame_record(record) ? wly_nr_cause_column(record, field)
                                      : wly_nr_find_column(&wly_nr_sample_columns, field);
}

static void declare_record(struct replay *replay, int record)
{
    const struct whylate_event *event = &wly_nr_records[record];
    replay->events[record] = wly_source_event(replay->source, event);
    for (uint32_t i = 0; i < event->field_count; i++) {
        replay->columns[record][i] = column_of(record, event->fields[i].name);
    }
}

static void declare(struct replay *replay)
{
    bool has_loops = false;
    for (size_t i = 0; i < replay->saved.causes.count; i++) {
        has_loops |= replay->saved.causes.items[i].record >= NR_RADIO_RECORDS;
    }
    for (int record = 0; record < (has_loops ? NR_RECORD_PACKED : NR_RADIO_RECORDS); record++) {
        declare_record(replay, record);
    }
    if (!replay->saved.has_causes) {
        declare_record(replay, NR_RECORD_WAIT_UNEXPLAINED);
        declare_record(replay, NR_RECORD_WAIT_MAYBE_RETRY);
    }
    wly_source_events_complete(replay->source);
    wly_source_set(replay->source, NR_PROPERTY_OFFSET, "%" PRId64, replay->timeline.offset_ns);
    wly_source_set(replay->source, NR_PROPERTY_INTERRUPTION, "%" PRId64,
                   replay->timeline.interruption_ns);
}

static int rewind_replay(void *state, struct whylate_error *error)
{
    (void)error;
    struct replay *replay = state;
    for (size_t i = 0; i < replay->envs.count; i++) {
        struct env *env = replay->envs.items[i];
        for (size_t j = 0; env && j < env->ues.count; j++) {
            for (int direction = 0; direction < 2; direction++) {
                free(env->ues.items[j]->stories[direction].frames.items);
                wly_nr_link_clear(&env->ues.items[j]->links[direction]);
            }
            free(env->ues.items[j]);
        }
        free(env ? env->ues.items : NULL);
        free(env);
        replay->envs.items[i] = NULL;
    }
    wly_map_free(&replay->ues);
    wly_map_free(&replay->blocks);
    replay->next_moment = 0;
    replay->block_count = 0;
    return 0;
}

static void close_replay(void *state)
{
    struct replay *replay = state;
    rewind_replay(replay, NULL);
    free(replay->envs.items);
    free(replay->timeline.moments.items);
    wly_nr_places_free(&replay->places);
    wly_nr_saved_free(&replay->saved);
    free(replay);
}

static void *open_replay(struct wly_source *source, struct whylate_error *error)
{
    struct replay *replay = wly_allocate(1, sizeof *replay);
    replay->source = source;
    int status = wly_nr_saved_load(&replay->saved, source, error);
    if (status == 0 && !wly_nr_timeline_build(&replay->timeline, &replay->saved)) {
        status = wly_fail(error, "%s: its runs last more than a century in all; check t_ms",
                          wly_source_path(source));
    }
    if (status < 0) {
        close_replay(replay);
        return NULL;
    }
    if (replay->timeline.is_offset_unsure) {
        wly_source_warn(source, "mini-slots hide the exact processing offset, so part of a slot of "
                                "it may count as `transmit`; add proc_offset_ms to the meta file");
    }
    if (!replay->saved.has_causes && wly_nr_places_find(&replay->places, &replay->saved) > 0) {
        wly_source_warn(source,
                        "frames overtook each other, and the tables do not say where that "
                        "left those that never ended; these are shown without their blocks");
    }
    if (!replay->saved.has_causes) {
        wly_nr_learn_habits(&replay->habits, &replay->saved, &replay->places, &replay->timeline);
    }
    replay->clock = wly_nr_clock(replay->timeline.tick_ns, 0);
    declare(replay);
    return replay;
}

const struct wly_format wly_format_nr = {
    .name = "slot-trace",
    .description = "saved tables of a 5G NR slot trace, from whylate-nr or isaac-net",
    .recognise = recognise,
    .open = open_replay,
    .read = read_some,
    .rewind = rewind_replay,
    .close = close_replay,
};
