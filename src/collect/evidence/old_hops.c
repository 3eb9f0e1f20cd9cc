#include "collect/evidence/old_hops.h"

#include "collect/evidence/overdue.h"
#include "collect/runs.h"
#include "format/definition.h"
#include "format/sockets.h"

#define PLACE_BITS 12U
#define MAX_ENDERS 4U
#define MAX_WATCHED_HOPS 256U

/* In one poll. Past that, only each thread's last record counts, lest the join slow the drain. */
#define MAX_JOINED_RECORDS 1024U

/* A hop is old once it has taken a quarter more than is usual, and this much more. A stall of 5 ms
 * is then seen within 2 ms, and a pipeline's ordinary jitter of tens of microseconds never is. */
#define LEAST_EXCESS_NS 600000U
#define UNLEARNT_USUAL_NS (2 * WLY_NS_PER_MS) /* where none has gone on: it may well be the end */
#define LEAST_SILENCE_NS 400000U
#define LONGEST_WATCH_NS (10 * WLY_NS_PER_SECOND)
#define LONGEST_OVERTAKEN_WATCH_NS WLY_NS_PER_SECOND

#define LEAST_OVERTAKEN_EXCESS_NS WLY_NS_PER_MS /* on top of that */
#define DISTRUST_NS (100 * WLY_NS_PER_SECOND)
#define MAX_UNENDED 16U

#define LEARNING_HOPS 4U
#define REMEMBERED_HOPS 4096U

/* One definition of one process. */
struct wly_stage {
    enum whylate_kind kind;
    uint64_t space, child_space; /* hashes */
    bool has_threads_ids;
    bool is_of_sockets, is_loops_wait;
    uint32_t begun, ended; /* hops from here, lately */
    uint32_t silences;     /* times that a thread fell silent in one that grew old */
    uint64_t silence_ns;   /* the start of the last of those */
    uint64_t usual_ns;
    uint64_t overtaken_before_ns; /* the latest start of a hop that has ended */
    uint64_t lost_ns;             /* when an overtaken hop was last watched in vain */
    uint32_t enders[MAX_ENDERS];  /* tids, the latest first */
};

/* A message's latest record. */
struct place {
    uint64_t key, time_ns;
    struct wly_stage *stage; /* NULL if it begins no hop, as a link does for its parent */
};

struct step {
    struct place place;
    uint32_t tid;
};

struct wly_old_hops {
    struct place places[1U << PLACE_BITS];
    struct step steps[MAX_JOINED_RECORDS];
    size_t step_count;
    bool is_flood; /* some have been left out */
    WLY_ARRAY(struct place) watched;
    struct wly_loops loops;
};

struct wly_old_hops *wly_old_hops_new(void)
{
    return wly_allocate(1, sizeof(struct wly_old_hops));
}

void wly_old_hops_free(struct wly_old_hops *hops)
{
    free(hops->watched.items);
    free(hops);
}

static uint64_t hash_of(const char *space)
{
    return space && *space ? wly_definition_hash((const uint8_t *)space, strlen(space)) : 0;
}

/* The program may be writing over its definitions, so a copy is decoded. */
static struct wly_stage *stage_of(struct wly_track *track, uint32_t number)
{
    struct wly_stage **stage = WLY_AT(&track->stages, number);
    if (!*stage) {
        *stage = wly_allocate(1, sizeof **stage);
        (*stage)->kind = WHYLATE_KIND_NOTE;
        struct wly_area_definition head;
        const uint8_t *shared = wly_area_definition(track->drain->shared.area, number, &head);
        uint8_t *bytes = shared && head.bytes ? wly_copy(shared, head.bytes) : NULL;
        struct wly_definition definition;
        struct whylate_field fields[WHYLATE_MAX_FIELDS];
        if (bytes && wly_definition_decode(bytes, head.bytes, &definition, fields) &&
            definition.type == WLY_DEFINES_EVENT) {
            /* An arrival is stamped with the read that follows, so its hop is never seen open. */
            (*stage)->kind = wly_is_socket_arrival(&definition.event) ? WHYLATE_KIND_NOTE
                                                                      : definition.event.kind;
            (*stage)->space = hash_of(definition.event.space);
            /* latrec numbers each component's records apart, and only its importer joins them. */
            (*stage)->has_threads_ids = strcmp(definition.event.space, "latrec") == 0;
            (*stage)->is_of_sockets = wly_is_socket_event(&definition.event);
            (*stage)->is_loops_wait = strcmp(definition.event.name, WLY_SOCKET_LOOP_WAITS) == 0;
            (*stage)->child_space = hash_of(definition.event.child_space);
        }
        free(bytes);
    }
    return *stage;
}

static struct place *place_of(struct wly_old_hops *hops, uint64_t key)
{
    return &hops->places[key * 0x9E3779B97F4A7C15U >> (64 - PLACE_BITS)];
}

static uint64_t key_of(const struct wly_stage *stage, const struct wly_sighting *sighting)
{
    return sighting->id ^ stage->space ^
           (stage->has_threads_ids ? (uint64_t)sighting->tid << 32 : 0);
}

static bool is_step(const struct wly_stage *stage)
{
    return stage->kind != WHYLATE_KIND_NOTE;
}

static void add_step(struct wly_old_hops *hops, struct wly_stage *stage, uint64_t key,
                     const struct wly_sighting *sighting)
{
    hops->is_flood |= hops->step_count == MAX_JOINED_RECORDS;
    if (!hops->is_flood) {
        hops->steps[hops->step_count++] =
            (struct step){{key, sighting->time_ns, stage}, sighting->tid};
    }
}

void wly_old_hops_sight(struct wly_old_hops *hops, struct wly_threads *threads,
                        struct wly_track *track, const struct wly_sighting *sightings, size_t count)
{
    struct wly_thread *thread = wly_thread_of(threads, sightings->tid);
    hops->is_flood |= hops->step_count + count > MAX_JOINED_RECORDS;
    size_t first = hops->is_flood ? count - 1 : 0;
    for (const struct wly_sighting *at = sightings + first; at < sightings + count; at++) {
        struct wly_stage *stage = stage_of(track, at->definition);
        if (stage->is_of_sockets) {
            thread->seen.is_event_loop |= stage->is_loops_wait;
            thread->seen.busy_since_ns = stage->is_loops_wait ? 0 : at->time_ns;
        }
        if (!is_step(stage)) {
            continue;
        }
        thread->seen.last_stamp = *at;
        add_step(hops, stage->kind == WHYLATE_KIND_LINK ? NULL : stage, key_of(stage, at), at);
        if (stage->kind == WHYLATE_KIND_LINK) {
            thread->seen.last_stamp.id = at->first_value ^ stage->child_space ^ stage->space;
            add_step(hops, stage, at->first_value ^ stage->child_space, at);
        }
    }
}

/* The usual time creeps towards the median, so that one stall's backlog hardly moves it. */
static void learn(struct wly_stage *stage, uint64_t start_ns, uint64_t ns, uint32_t ender)
{
    if (stage->ended++ < LEARNING_HOPS) {
        stage->usual_ns = stage->usual_ns ? WLY_MIN(stage->usual_ns, ns) : ns;
    } else if (ns > stage->usual_ns) {
        stage->usual_ns += stage->usual_ns / 32 + 1;
    } else {
        stage->usual_ns -= stage->usual_ns / 16;
    }
    stage->overtaken_before_ns = WLY_MAX(stage->overtaken_before_ns, start_ns);
    size_t at = 0;
    while (at + 1 < MAX_ENDERS && stage->enders[at] != ender) {
        at++;
    }
    memmove(stage->enders + 1, stage->enders, at * sizeof ender);
    stage->enders[0] = ender;
}

static void join(struct wly_old_hops *hops, const struct step *step)
{
    struct wly_stage *stage = step->place.stage;
    struct place *place = place_of(hops, step->place.key);
    bool is_same_message = place->stage && place->key == step->place.key;
    if (stage && ++stage->begun > REMEMBERED_HOPS) {
        stage->begun /= 2;
        stage->ended /= 2;
        stage->silences /= 2;
    }
    if (is_same_message && place->time_ns > step->place.time_ns) {
        if (stage) {
            stage->ended++; /* its ring was polled just before it was stamped */
        }
        return;
    }
    if (is_same_message) {
        learn(place->stage, place->time_ns, step->place.time_ns - place->time_ns, step->tid);
    } else if (stage && stage->kind == WHYLATE_KIND_STAGE) {
        wly_loops_note(&hops->loops, stage, step->tid, step->place.time_ns);
    }
    *place = step->place;
}

static bool nearly_always_goes_on(const struct wly_stage *stage)
{
    return stage->ended >= LEARNING_HOPS && stage->ended * 4 >= stage->begun * 3;
}

/* Where only some messages go on, a silence is worth a look as long as silences are rare. */
static bool may_go_on(const struct wly_stage *stage)
{
    if (stage->kind == WHYLATE_KIND_DROP || stage->kind == WHYLATE_KIND_DISCARD) {
        return false;
    }
    return stage->begun < LEARNING_HOPS || nearly_always_goes_on(stage) ||
           (stage->ended * 8 >= stage->begun &&
            stage->silences <= LEARNING_HOPS + stage->begun / 16);
}

static bool is_old(const struct wly_stage *stage, uint64_t start_ns, uint64_t now_ns)
{
    uint64_t usual_ns = stage->ended ? stage->usual_ns : UNLEARNT_USUAL_NS;
    return now_ns > start_ns + usual_ns + usual_ns / 4 + LEAST_EXCESS_NS;
}

static bool has_gone_on(struct wly_old_hops *hops, uint64_t key, uint64_t time_ns)
{
    const struct place *place = place_of(hops, key);
    return place->key == key && place->time_ns > time_ns;
}

static bool is_still_at(struct wly_old_hops *hops, const struct place *hop)
{
    const struct place *place = place_of(hops, hop->key);
    return place->stage == hop->stage && place->key == hop->key && place->time_ns == hop->time_ns;
}

static int earliest_first(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct step *)left)->place.time_ns,
                       ((const struct step *)right)->place.time_ns);
}

static void join_steps(struct wly_old_hops *hops)
{
    bool is_flood = hops->is_flood;
    if (is_flood) {
        hops->watched.count = 0; /* their next records may be among those left out */
        hops->loops.count = 0;
    } else {
        wly_sort_runs(hops->steps, hops->step_count, sizeof *hops->steps, earliest_first);
    }
    for (size_t i = 0; i < hops->step_count && !is_flood; i++) {
        join(hops, &hops->steps[i]);
    }
    for (size_t i = 0; i < hops->step_count && !is_flood && hops->watched.count < MAX_WATCHED_HOPS;
         i++) {
        const struct place *hop = &hops->steps[i].place;
        if (hop->stage && nearly_always_goes_on(hop->stage) && is_still_at(hops, hop)) {
            *WLY_APPEND(&hops->watched) = *hop;
        }
    }
    hops->step_count = 0;
    hops->is_flood = false;
}

/* Where some messages end here or get lost, one that was overtaken has more likely done that. */
static bool is_worth_watching(struct wly_old_hops *hops, const struct place *hop, uint64_t now_ns)
{
    struct wly_stage *stage = hop->stage;
    if (!is_still_at(hops, hop)) {
        return false;
    }
    if (hop->time_ns >= stage->overtaken_before_ns) {
        return now_ns < hop->time_ns + LONGEST_WATCH_NS;
    }
    stage->lost_ns = now_ns > hop->time_ns + LONGEST_OVERTAKEN_WATCH_NS ? now_ns : stage->lost_ns;
    return (!stage->lost_ns || now_ns > stage->lost_ns + DISTRUST_NS) &&
           stage->begun - WLY_MIN(stage->begun, stage->ended) <=
               WLY_MIN(MAX_UNENDED, 2 + stage->begun / 16) + stage->begun / 64;
}

static void suspect_enders(const struct wly_threads *threads, const struct place *hop,
                           uint64_t now_ns, struct wly_suspects *suspects)
{
    bool was_overtaken = hop->time_ns < hop->stage->overtaken_before_ns;
    for (size_t i = 0; i < MAX_ENDERS; i++) {
        struct wly_thread *thread = wly_thread_find(threads, hop->stage->enders[i]);
        if (thread && thread->track &&
            (was_overtaken ? is_old(hop->stage, hop->time_ns + LEAST_OVERTAKEN_EXCESS_NS, now_ns)
                           : now_ns > thread->seen.last_stamp.time_ns + LEAST_SILENCE_NS)) {
            *WLY_APPEND(&suspects->all) = (struct wly_suspect){thread, hop->time_ns, was_overtaken};
        }
    }
}

/* A request that waits in its socket has no record yet, so any long turn of its loop is a stall. */
static bool keeps_sockets_unread(const struct wly_thread *thread, uint64_t now_ns)
{
    uint64_t since_ns = thread->seen.busy_since_ns;
    return thread->seen.is_event_loop && since_ns && now_ns > since_ns + LEAST_EXCESS_NS &&
           now_ns < since_ns + LONGEST_WATCH_NS;
}

void wly_old_hops_find(struct wly_old_hops *hops, const struct wly_threads *threads,
                       uint64_t now_ns, struct wly_suspects *suspects)
{
    join_steps(hops);
    wly_loops_find_overdue(&hops->loops, threads, now_ns, suspects);
    for (size_t i = 0; i < threads->ours.count; i++) {
        struct wly_thread *thread = threads->ours.items[i];
        const struct wly_sighting *last = &thread->seen.last_stamp;
        if (thread->track && keeps_sockets_unread(thread, now_ns)) {
            *WLY_APPEND(&suspects->all) =
                (struct wly_suspect){thread, thread->seen.busy_since_ns, false};
        }
        if (!thread->track || !last->time_ns || last->definition >= thread->track->stages.count) {
            continue;
        }
        struct wly_stage *stage = thread->track->stages.items[last->definition];
        if (stage && may_go_on(stage) && is_old(stage, last->time_ns, now_ns) &&
            !has_gone_on(hops, key_of(stage, last), last->time_ns)) {
            *WLY_APPEND(&suspects->all) = (struct wly_suspect){thread, last->time_ns, false};
            stage->silences += last->time_ns > stage->silence_ns;
            stage->silence_ns = WLY_MAX(stage->silence_ns, last->time_ns);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < hops->watched.count; i++) {
        struct place hop = hops->watched.items[i];
        if (is_worth_watching(hops, &hop, now_ns)) {
            hops->watched.items[kept++] = hop;
            if (is_old(hop.stage, hop.time_ns, now_ns)) {
                suspect_enders(threads, &hop, now_ns, suspects);
            }
        }
    }
    hops->watched.count = kept;
}

/* Its stages are marked, so that one pass finds what refers to them. */
void wly_old_hops_forget(struct wly_old_hops *hops, const struct wly_threads *threads,
                         struct wly_track *track)
{
    join_steps(hops);
    for (size_t i = 0; i < track->stages.count; i++) {
        if (track->stages.items[i]) {
            track->stages.items[i]->kind = WHYLATE_KIND_NOTE;
        }
    }
    for (size_t i = 0; i < WLY_COUNT_OF(hops->places); i++) {
        if (hops->places[i].stage && !is_step(hops->places[i].stage)) {
            hops->places[i].stage = NULL;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < hops->watched.count; i++) {
        hops->watched.items[kept] = hops->watched.items[i];
        kept += is_step(hops->watched.items[i].stage);
    }
    hops->watched.count = kept;
    for (size_t i = 0; i < threads->ours.count; i++) {
        if (threads->ours.items[i]->track == track) {
            threads->ours.items[i]->seen.last_stamp = (struct wly_sighting){0};
        }
    }
    for (size_t i = 0; i < track->stages.count; i++) {
        free(track->stages.items[i]);
    }
    free(track->stages.items);
}
