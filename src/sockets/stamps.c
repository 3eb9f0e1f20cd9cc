#include "sockets/stamps.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <whylate/record.h>

#include "format/sockets.h"
#include "format/variables.h"
#include "record/host.h"
#include "record/standard_error.h"
#include "record/thread.h"

/* Ids count from 1, and a further process's from the next multiple of this. */
#define IDS_OF_A_PROCESS UINT64_C(1000000000000)

#define MOST_FIELDS 3

const bool wly_is_preloaded = true;

static char directory[WLY_PATH_BYTES];
static uint64_t stderr_device, stderr_inode;
static uint64_t requests;
static bool has_tried, has_spares;
static __thread bool has_attached __attribute__((tls_model("initial-exec")));

/* A stage is one event for each doubt. Those that are never stamped are never defined. */
static struct variant {
    struct whylate_probe probe;
    struct whylate_event event;
    struct whylate_field fields[MOST_FIELDS];
} variants[WLY_SOCKET_STAGES][WLY_SOCKET_DOUBTS];

static const struct whylate_field peer = {"peer", WHYLATE_TYPE_TEXT, NULL, "The client", NULL};
static const struct whylate_field server = {"server", WHYLATE_TYPE_TEXT, NULL, "Who is called",
                                            NULL};
static const struct whylate_field request_bytes = {"request_bytes", WHYLATE_TYPE_U64, "B",
                                                   "Read so far", NULL};
static const struct whylate_field reply_bytes = {"reply_bytes", WHYLATE_TYPE_U64, "B",
                                                 "Written so far", NULL};

static const struct stage {
    const char *name;
    enum whylate_place place;
    const struct whylate_field *fields[MOST_FIELDS];
} stages[WLY_SOCKET_STAGES] = {
    [WLY_AT_ARRIVE] = {WLY_SOCKET_ARRIVE, WHYLATE_PLACE_FIRST, {NULL}},
    [WLY_AT_READ] = {"read", WHYLATE_PLACE_MIDDLE, {&peer, &request_bytes}},
    [WLY_AT_FIRST_READ] = {"read", WHYLATE_PLACE_FIRST, {&peer, &request_bytes}},
    [WLY_AT_HANDLED] = {"handled", WHYLATE_PLACE_MIDDLE, {NULL}},
    [WLY_AT_CALL] = {"call", WHYLATE_PLACE_MIDDLE, {&server}},
    [WLY_AT_RETURN] = {"return", WHYLATE_PLACE_MIDDLE, {&server}},
    [WLY_AT_WRITE] = {"write", WHYLATE_PLACE_MIDDLE, {&request_bytes, &reply_bytes}},
    [WLY_AT_REPLY] = {WLY_SOCKET_REPLY, WHYLATE_PLACE_MIDDLE, {&request_bytes, &reply_bytes}},
    [WLY_AT_CLOSE] = {"close", WHYLATE_PLACE_END, {&request_bytes, &reply_bytes}},
    [WLY_AT_ABANDONED] = {"abandoned", WHYLATE_PLACE_INFERRED, {&request_bytes, &reply_bytes}},
    [WLY_AT_MAYBE_ABANDONED] = {WLY_SOCKET_MAYBE_ABANDONED,
                                WHYLATE_PLACE_INFERRED,
                                {&request_bytes, &reply_bytes}},
};

static void describe(struct variant *variant, const struct stage *stage, const char *doubt)
{
    uint32_t count = 0;
    for (; stage->fields[count]; count++) {
        variant->fields[count] = *stage->fields[count];
    }
    if (doubt) {
        variant->fields[count++] =
            (struct whylate_field){.name = doubt, .type = WHYLATE_TYPE_ENUM, .labels = "no,maybe"};
    }
    variant->event = (struct whylate_event){
        .name = stage->name,
        .kind = stage >= &stages[WLY_AT_ABANDONED] ? WHYLATE_KIND_DROP : WHYLATE_KIND_STAGE,
        .space = WLY_SOCKET_SPACE,
        .fields = variant->fields,
        .field_count = count,
        .place = stage->place};
    variant->probe = (struct whylate_probe){&whylate_undefined_gate, 0, &variant->event, 0};
}

static void learn_standard_error(void)
{
    const char *name = wly_variable(WLY_SOCKETS_STDERR);
    char *end = NULL;
    stderr_device = name ? strtoull(name, &end, 10) : 0;
    stderr_inode = end && *end == ':' ? strtoull(end + 1, NULL, 10) : 0;
}

bool wly_may_report(void)
{
    struct stat status;
    return fstat(STDERR_FILENO, &status) == 0 && status.st_dev == stderr_device &&
           status.st_ino == stderr_inode;
}

void wly_stamps_prepare(const char *capture_directory)
{
    static const char *const doubts[] = {NULL, WLY_SOCKET_PIPELINED, WLY_SOCKET_PUSHED,
                                         WLY_SOCKET_SEVERAL};
    learn_standard_error();
    strncpy(directory, capture_directory, sizeof directory - 1);
    for (size_t stage = 0; stage < WLY_SOCKET_STAGES; stage++) {
        for (size_t doubt = 0; doubt < WLY_SOCKET_DOUBTS; doubt++) {
            describe(&variants[stage][doubt], &stages[stage], doubts[doubt]);
        }
    }
}

bool wly_stamps_start(void)
{
    if (!__atomic_load_n(&has_tried, __ATOMIC_ACQUIRE)) {
        whylate_start(directory);
        __atomic_store_n(&has_tried, true, __ATOMIC_RELEASE);
    }
    return wly_default_recorder() != NULL;
}

bool wly_stamps_have_started(void)
{
    return __atomic_load_n(&wly_process_recorder.area, __ATOMIC_RELAXED) != NULL;
}

static void make_spares(void)
{
    if (!__atomic_exchange_n(&has_spares, true, __ATOMIC_RELAXED)) {
        struct wly_guard guard;
        wly_guard_begin(&guard);
        wly_pool_make_spares(&wly_process_recorder, WLY_SPARE_RINGS);
        wly_guard_end(&guard);
    }
}

static void set_property(const char *key, const char *value)
{
    int saved_errno = errno;
    if (wly_stamps_start()) {
        whylate_recorder_set(&wly_process_recorder, key, value);
    }
    errno = saved_errno;
}

void wly_stamps_start_serving(void)
{
    set_property(WLY_SOCKETS_LISTENED, "yes");
    if (wly_stamps_start()) {
        make_spares();
    }
}

void wly_stamps_attach(void)
{
    if (!has_attached) {
        has_attached = true;
        if (wly_stamps_start() && !whylate_thread_writer.ring) {
            wly_thread_attach(true);
        }
    }
}

/* The files that are there stay root's, and so does the capture. */
void wly_stamps_hand_to(uint32_t uid)
{
    int saved_errno = errno;
    if (wly_stamps_start()) {
        wly_stamps_attach();
        (void)!lchown(wly_process_recorder.shared_path, uid, (gid_t)-1);
    }
    errno = saved_errno;
}

void wly_stamps_stop(void)
{
    wly_threads_stop();
}

void wly_stamps_forget_parent(void)
{
    requests = 0;
    has_tried = has_spares = has_attached = false;
}

uint64_t wly_new_request_id(void)
{
    /* A child that could not join the capture still has its parent's area, and is missed there. */
    if (!wly_default_recorder() && wly_process_recorder.area) {
        __atomic_fetch_add(&wly_process_recorder.area->unrecorded, 1, __ATOMIC_RELAXED);
    }
    return (wly_process_recorder.number - UINT64_C(1)) * IDS_OF_A_PROCESS +
           __atomic_add_fetch(&requests, 1, __ATOMIC_RELAXED);
}

void wly_stamp(enum wly_socket_stage stage, enum wly_socket_doubt doubt, uint64_t time_ns,
               uint64_t id, uint64_t first, uint64_t second)
{
    struct variant *variant = &variants[stage][doubt];
    unsigned gate = whylate_resolved_gate_of(&variant->probe);
    uint32_t count = variant->event.field_count;
    uint64_t words[1 + MOST_FIELDS] = {id, first, second};
    if (doubt) {
        words[count] = 1;
    }
    if (gate & WHYLATE_GATE_ON && count <= MOST_FIELDS) {
        whylate_stamp_inline(&variant->probe, gate, WHYLATE_HEADER_GIVEN_TIME, time_ns, words,
                             count);
    }
}

void wly_stamp_loop(bool waits)
{
    if (waits) {
        WHYLATE_NOW_(NOTE, WLY_SOCKET_SPACE, WLY_SOCKET_LOOP_WAITS, 0);
    } else {
        WHYLATE_NOW_(NOTE, WLY_SOCKET_SPACE, WLY_SOCKET_LOOP_WAKES, 0);
    }
}

void wly_tell_of_unseen(const char *how)
{
    set_property(WLY_SOCKETS_UNSEEN, how);
}
