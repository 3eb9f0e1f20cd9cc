#include "collect/attach/onlooker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/capture.h"
#include "collect/family.h"
#include "collect/mappings.h"
#include "collect/proc.h"

/* One of the program's own captures, which its later children will join. */
struct home {
    int directory;
    uint32_t numbers_seen;
};

struct guest {
    struct wly_shared rings; /* without an area until it is ready */
    struct wly_stand_in *stand_in;
    int home; /* -1 for one that was recording already */
    uint32_t number;
    uint64_t joined_ns;
};

struct wly_onlooker {
    uint32_t pid;
    WLY_ARRAY(struct home) homes;
    WLY_ARRAY(struct guest) guests;
};

static bool is_home_of(int directory, const struct wly_shared *rings)
{
    return directory >= 0 && wly_shared_belongs_to(rings, directory);
}

static void add_home(struct wly_onlooker *onlooker, uint32_t pid, const struct wly_shared *rings)
{
    for (size_t i = 0; i < onlooker->homes.count; i++) {
        if (is_home_of(onlooker->homes.items[i].directory, rings)) {
            return;
        }
    }
    char *path = wly_format_text("/proc/%u/root%.*s", wly_living_thread(pid), WLY_PATH_BYTES,
                                 rings->area->capture_path);
    int directory = wly_open_directory(path, false);
    free(path);
    if (is_home_of(directory, rings)) {
        *WLY_APPEND(&onlooker->homes) = (struct home){directory, 0};
    } else {
        close(directory);
    }
}

static bool is_guest(const struct wly_onlooker *onlooker, const char *path)
{
    for (size_t i = 0; i < onlooker->guests.count; i++) {
        const struct wly_shared *rings = &onlooker->guests.items[i].rings;
        if (rings->area && strcmp(strrchr(rings->path, '/'), strrchr(path, '/')) == 0) {
            return true;
        }
    }
    return false;
}

/* A recorder's area is among its process's mappings. It may have a /dev/shm of its own. */
static void add_recorders_of(struct wly_onlooker *onlooker, uint32_t pid)
{
    char *maps = wly_mappings_of(pid);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct wly_mapping mapping;
        char *slash = wly_mapping_read(line, &mapping) ? strrchr(mapping.path, '/') : NULL;
        if (!slash || strcmp(slash + 1, WLY_AREA_FILE) != 0) {
            continue;
        }
        *slash = '\0';
        char *own_view = wly_format_text("/proc/%u/root%s", wly_living_thread(pid), mapping.path);
        struct guest guest = {.home = -1};
        if (wly_shared_open(&guest.rings, mapping.path) == 0 ||
            wly_shared_open(&guest.rings, own_view) == 0) {
            if (wly_shared_is_alive(&guest.rings) && !is_guest(onlooker, own_view) &&
                !guest.rings.area->is_stand_in) {
                add_home(onlooker, pid, &guest.rings);
                *WLY_APPEND(&onlooker->guests) = guest;
            } else {
                wly_shared_close(&guest.rings);
            }
        }
        free(own_view);
    }
    free(maps);
}

struct wly_onlooker *wly_onlooker_new(uint32_t pid)
{
    struct wly_onlooker *onlooker = wly_allocate(1, sizeof *onlooker);
    onlooker->pid = pid;
    struct wly_tasks family = {0};
    wly_list_family(pid, &family);
    for (size_t i = 0; i < family.all.count; i++) {
        add_recorders_of(onlooker, family.all.items[i].pid);
    }
    free(family.all.items);
    if (!onlooker->guests.count) {
        wly_onlooker_free(onlooker);
        return NULL;
    }
    for (size_t i = 0; i < onlooker->homes.count; i++) {
        struct home *home = &onlooker->homes.items[i];
        home->numbers_seen = wly_capture_process_count(home->directory);
    }
    return onlooker;
}

void wly_onlooker_free(struct wly_onlooker *onlooker)
{
    if (!onlooker) {
        return;
    }
    for (size_t i = 0; i < onlooker->homes.count; i++) {
        close(onlooker->homes.items[i].directory);
    }
    for (size_t i = 0; i < onlooker->guests.count; i++) {
        wly_shared_close(&onlooker->guests.items[i].rings);
    }
    free(onlooker->homes.items);
    free(onlooker->guests.items);
    free(onlooker);
}

bool wly_onlooker_records_into(const struct wly_onlooker *onlooker, const char *path)
{
    int directory = wly_open_directory(path, false);
    bool is_home = false;
    for (size_t i = 0; i < onlooker->guests.count; i++) {
        is_home |= is_home_of(directory, &onlooker->guests.items[i].rings);
    }
    close(directory);
    return is_home;
}

/* The kernel has no records of the rings' past, and what they have overwritten is no loss of this
 * capture's. Ordinals may begin anywhere after a skip. */
static void pass_over_history(struct wly_drain *drain)
{
    if (drain->sink.error) {
        return;
    }
    struct wly_sink sink = drain->sink;
    drain->sink.compress = NULL;
    drain->sink.file = open("/dev/null", O_WRONLY | O_CLOEXEC);
    wly_drain_flush(drain);
    close(drain->sink.file);
    drain->sink = sink;
    drain->definitions_done = 0;
    memset(drain->definition_is_written, 0, sizeof drain->definition_is_written);
    wly_sink_write(&drain->sink, WLY_CHUNK_SKIP, &(struct wly_skip){0}, sizeof(struct wly_skip),
                   NULL, 0);
}

/* Returns false if there is nothing to wait for any more. */
static bool try_to_take_on(struct wly_onlooker *onlooker, struct guest *guest,
                           struct wly_feeding *feeding)
{
    if (!guest->rings.area && wly_shared_open_in(&guest->rings, guest->home, guest->number) < 0) {
        return wly_now_ns() - guest->joined_ns < WLY_JOINING_NS &&
               faccessat(guest->home, wly_chunks_name(guest->number).text, F_OK, 0) != 0;
    }
    struct wly_process process = guest->rings.area->process;
    process.name[sizeof process.name - 1] = '\0';
    bool is_ours = guest->home < 0 || wly_descends_from(process.pid, onlooker->pid) ||
                   (feeding->switches && wly_switches_cover(feeding->switches, process.pid));
    if (is_ours) {
        guest->stand_in = wly_stand_in_open(feeding, process.pid, process.name, &guest->rings);
        guest->rings.area = NULL;
    }
    wly_shared_close(&guest->rings);
    if (guest->stand_in && guest->home < 0) {
        pass_over_history(guest->stand_in->drain);
    }
    return guest->stand_in != NULL;
}

/* A program that ends saves its rings and removes them, perhaps before a new one was found here. */
static void let_go(struct guest *guest, struct wly_feeding *feeding)
{
    struct wly_drain *drain = guest->stand_in->drain;
    wly_drain_poll(drain);
    if (drain->sink.error == ENOENT) {
        drain->sink.error = 0;
        drain->finds_no_more_rings = true;
        wly_sink_write_property(&drain->sink, WHYLATE_PROPERTY_OMISSION,
                                "a process ended before its newest threads' records were copied; "
                                "its own capture has them");
    }
    wly_stand_in_close(guest->stand_in, feeding, true);
}

static bool serve(struct wly_onlooker *onlooker, struct guest *guest, struct wly_feeding *feeding)
{
    if (!guest->stand_in) {
        return try_to_take_on(onlooker, guest, feeding);
    }
    struct wly_drain *drain = guest->stand_in->drain;
    wly_drain_poll(drain);
    if (drain->sink.error || (feeding->flushes && !wly_shared_is_alive(&drain->shared))) {
        let_go(guest, feeding);
        return false;
    }
    if (feeding->flushes) {
        wly_stand_in_flush(guest->stand_in, feeding, UINT64_MAX);
    }
    return true;
}

size_t wly_onlooker_serve(struct wly_onlooker *onlooker, struct wly_feeding *feeding)
{
    for (size_t i = 0; i < onlooker->homes.count; i++) {
        struct home *home = &onlooker->homes.items[i];
        for (uint32_t joined = wly_capture_process_count(home->directory);
             home->numbers_seen < joined;) {
            *WLY_APPEND(&onlooker->guests) = (struct guest){
                .home = home->directory, .number = ++home->numbers_seen, .joined_ns = wly_now_ns()};
        }
    }
    for (size_t i = 0; i < onlooker->guests.count;) {
        if (serve(onlooker, &onlooker->guests.items[i], feeding)) {
            i++;
        } else {
            onlooker->guests.items[i] = onlooker->guests.items[--onlooker->guests.count];
        }
    }
    if (feeding->flushes) {
        wly_clock_map_sample(feeding->clock_map);
    }
    return onlooker->guests.count;
}

void wly_onlooker_finish(struct wly_onlooker *onlooker, struct wly_feeding *feeding)
{
    for (size_t i = 0; i < onlooker->guests.count; i++) {
        if (onlooker->guests.items[i].stand_in) {
            let_go(&onlooker->guests.items[i], feeding);
        }
    }
}
