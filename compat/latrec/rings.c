/* latrec's rings as whylate's streams.
 *
 * A per-thread ring is the thread's own stream of the default recorder, and has the probes' inline
 * path. An explicit ring may pass between threads and may be in any directory, so it is a stream of
 * a private recorder, one for each directory, which saves its capture when its last ring closes.
 */
#include "rings.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>

#include <whylate/record.h>

#define STAGE_COUNT 256
#define FIELD_COUNT 3
#define SEQ_MASK ((UINT64_C(1) << 48) - 1)
#define MAX_ENTRIES_LOG2 34U

/* A stamp takes 48 bytes. The rest covers block headers, and the block that is being reused. */
#define BYTES_PER_ENTRY 50U
#define SPARE_BYTES (16U << 10)

struct stage {
    struct whylate_event event;
    char number[sizeof "0xFF"]; /* its name, if the catalog has none */
};

struct place {
    struct place *next;
    struct whylate_recorder *recorder;
    unsigned rings;
    char directory[PATH_MAX];
};

struct explicit_ring {
    struct whylate_stream *stream;
    struct whylate_recorder *recorder;
    struct place *place; /* NULL with the default recorder */
    unsigned forks;      /* before it was opened */
    unsigned entries_log2;
    char directory[PATH_MAX];
    char name[WHYLATE_MAX_ROLE_BYTES + 1];
    struct whylate_probe probes[STAGE_COUNT];
};

static const struct whylate_field fields[FIELD_COUNT] = {
    {.name = "aux", .type = WHYLATE_TYPE_U64},
    {.name = "aux2", .type = WHYLATE_TYPE_U64},
    {.name = "cpu", .type = WHYLATE_TYPE_U64},
};

static struct stage stages[STAGE_COUNT];
static struct whylate_probe thread_probes[STAGE_COUNT]; /* also the `map` of per-thread rings */

static pthread_once_t set_up_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct place *places;
static unsigned forks;
static char started_directory[PATH_MAX];

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void wly_latrec_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* The parent's private recorders stay the parent's. A ring opens its own at its next stamp. */
static void after_fork_in_child(void)
{
    forks++;
    while (places) {
        struct place *next = places->next;
        free(places);
        places = next;
    }
    wly_latrec_unlock();
}

static void set_up(void)
{
#define NAME_AT(name, value) [value] = #name,
    static const char *const catalog[STAGE_COUNT] = {WHYLATE_LATREC_STAGES(NAME_AT)};
    for (unsigned stage = 0; stage < STAGE_COUNT; stage++) {
        struct stage *own = &stages[stage];
        snprintf(own->number, sizeof own->number, "0x%02X", stage);
        own->event = (struct whylate_event){.name = catalog[stage] ? catalog[stage] : own->number,
                                            .space = WHYLATE_LATREC_SPACE,
                                            .fields = fields,
                                            .field_count = FIELD_COUNT};
        thread_probes[stage] =
            (struct whylate_probe){.gate = &whylate_undefined_gate, .event = &own->event};
    }
    pthread_atfork(before_fork, wly_latrec_unlock, after_fork_in_child);
}

void wly_latrec_lock(void)
{
    pthread_once(&set_up_once, set_up);
    pthread_mutex_lock(&lock);
}

/* Like latrec, this makes the last component only. */
static bool make_directory(const char *directory, char resolved[PATH_MAX])
{
    return (mkdir(directory, 0755) == 0 || errno == EEXIST) && realpath(directory, resolved) &&
           access(resolved, W_OK | X_OK) == 0;
}

static void mark_capture(struct whylate_recorder *recorder)
{
    whylate_recorder_set(recorder, WHYLATE_LATREC_PROPERTY, "operations");
}

bool wly_latrec_is_taken_over(void)
{
    return !started_directory[0] && whylate_recorder_default();
}

bool wly_latrec_start(const char *directory)
{
    char resolved[PATH_MAX];
    if (wly_latrec_is_taken_over()) {
        return true;
    }
    if (!make_directory(directory, resolved)) {
        return false;
    }
    if (!started_directory[0] && whylate_start(resolved) == 0) {
        memcpy(started_directory, resolved, sizeof resolved);
    }
    return strcmp(started_directory, resolved) == 0;
}

static size_t ring_bytes_for(unsigned entries_log2)
{
    return ((size_t)BYTES_PER_ENTRY << entries_log2) + SPARE_BYTES;
}

static void enable(latrec_t *ring, void *state, unsigned entries_log2)
{
    ring->map = state;
    ring->mask = (UINT64_C(1) << entries_log2) - 1;
    ring->enabled = 1;
    latrec_refresh_cpu(ring);
}

void wly_latrec_open_thread(latrec_t *ring, const char *role, unsigned entries_log2,
                            bool sized_by_whylate)
{
    static bool is_marked;
    if (!is_marked) {
        mark_capture(whylate_recorder_default());
        is_marked = true;
    }
    whylate_thread_begin_with(&(struct whylate_stream_options){
        .role = role, .ring_bytes = sized_by_whylate ? 0 : ring_bytes_for(entries_log2)});
    enable(ring, thread_probes, entries_log2);
}

static struct place *take_place(const char directory[PATH_MAX])
{
    struct place *place = places;
    while (place && strcmp(place->directory, directory) != 0) {
        place = place->next;
    }
    if (!place) {
        place = calloc(1, sizeof *place);
        if (!place || !(place->recorder = whylate_recorder_open(directory))) {
            free(place);
            return NULL;
        }
        mark_capture(place->recorder);
        memcpy(place->directory, directory, sizeof place->directory);
        place->next = places;
        places = place;
    }
    place->rings++;
    return place;
}

static void leave_place(struct place *place)
{
    if (!place || --place->rings > 0) {
        return;
    }
    struct place **link = &places;
    while (*link != place) {
        link = &(*link)->next;
    }
    *link = place->next;
    whylate_recorder_close(place->recorder);
    free(place);
}

static bool attach(struct explicit_ring *state)
{
    state->forks = forks;
    state->place = NULL;
    state->stream = NULL;
    memset(state->probes, 0, sizeof state->probes);
    if (wly_latrec_is_taken_over()) {
        state->recorder = whylate_recorder_default();
        mark_capture(state->recorder);
    } else if ((state->place = take_place(state->directory))) {
        state->recorder = state->place->recorder;
    } else {
        return false;
    }
    struct whylate_stream_options options = {.role = state->name,
                                             .ring_bytes = ring_bytes_for(state->entries_log2)};
    state->stream = whylate_stream_open(state->recorder, &options);
    if (!state->stream) {
        leave_place(state->place);
    }
    return state->stream != NULL;
}

bool wly_latrec_open_stream(latrec_t *ring, const char *directory, const char *name,
                            unsigned entries_log2)
{
    struct explicit_ring *state = calloc(1, sizeof *state);
    if (!state || !name || entries_log2 > MAX_ENTRIES_LOG2) {
        free(state);
        return false;
    }
    state->entries_log2 = entries_log2;
    snprintf(state->name, sizeof state->name, "%s", name);
    if ((!wly_latrec_is_taken_over() && !make_directory(directory, state->directory)) ||
        !attach(state)) {
        free(state);
        return false;
    }
    enable(ring, state, entries_log2);
    return true;
}

int latrec_open_ring_(latrec_t *r, const char *dir, const char *name, unsigned entries_log2)
{
    *r = (latrec_t){0};
    wly_latrec_lock();
    bool opened = wly_latrec_open_stream(r, dir, name, entries_log2);
    wly_latrec_unlock();
    return opened ? 1 : -1;
}

void latrec_close(latrec_t *r)
{
    if (!r || !r->map) {
        return;
    }
    if (r->map != thread_probes) {
        struct explicit_ring *state = r->map;
        wly_latrec_lock();
        if (state->forks == forks && state->stream) {
            whylate_stream_close(state->stream);
            leave_place(state->place);
        }
        wly_latrec_unlock();
        free(state);
    }
    r->map = NULL;
    r->enabled = 0;
}

static __attribute__((noinline)) void write_explicit(latrec_t *ring, uint8_t stage,
                                                     uint64_t time_ns, uint64_t seq, uint64_t aux,
                                                     uint64_t aux2)
{
    struct explicit_ring *state = ring->map;
    time_ns = time_ns ? time_ns : latrec_now_ns();
    if (LATREC_UNLIKELY(state->forks != forks)) {
        wly_latrec_lock();
        ring->enabled = attach(state);
        wly_latrec_unlock();
        if (!ring->enabled) {
            return;
        }
    }
    struct whylate_probe *probe = &state->probes[stage];
    if (LATREC_UNLIKELY(!probe->gate)) {
        whylate_probe_define(state->recorder, probe, &stages[stage].event);
    }
    const uint64_t values[FIELD_COUNT] = {aux, aux2, (uint8_t)ring->cpu};
    whylate_stream_write(state->stream, probe, time_ns, seq, values, FIELD_COUNT);
}

void latrec_write_(latrec_t *r, uint64_t seq, uint8_t stage, uint64_t aux, uint64_t aux2,
                   uint64_t t_ns)
{
    r->idx++;
    if (LATREC_CPUID_ON_STAMP) {
        latrec_refresh_cpu(r);
    }
    if (LATREC_UNLIKELY(r->map != thread_probes)) {
        write_explicit(r, stage, t_ns, seq & SEQ_MASK, aux, aux2);
        return;
    }
    struct whylate_probe *probe = &thread_probes[stage];
    unsigned gate = whylate_resolved_gate_of(probe);
    const uint64_t words[1 + FIELD_COUNT] = {seq & SEQ_MASK, aux, aux2, (uint8_t)r->cpu};
    if (gate & WHYLATE_GATE_ON) {
        whylate_stamp_inline(probe, gate, t_ns ? WHYLATE_HEADER_GIVEN_TIME : 0, t_ns, words,
                             FIELD_COUNT);
    }
}
