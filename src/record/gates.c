#include "record/gates.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_BYTES 4096U
#define GATES_AT offsetof(struct wly_area, gates)
#define MAPPED_BYTES (WLY_MAX_DEFINITIONS + PAGE_BYTES)

_Static_assert(GATES_AT % PAGE_BYTES == WHYLATE_FIRST_GATE_OFFSET, "probes prefetch this place");

alignas(PAGE_BYTES) uint8_t whylate_gate_pages[MAPPED_BYTES];
const uint8_t *whylate_gates_by_site = &whylate_undefined_gate - WHYLATE_UNDEFINED_SITE;

static bool map_gates(const struct whylate_recorder *recorder)
{
    if (sysconf(_SC_PAGESIZE) != PAGE_BYTES || (uintptr_t)whylate_gate_pages % PAGE_BYTES) {
        return false;
    }
    char path[WLY_SHARED_PATH_BYTES + sizeof WLY_AREA_FILE + 1];
    snprintf(path, sizeof path, "%s/" WLY_AREA_FILE, recorder->shared_path);
    int file = wly_open_file(AT_FDCWD, path, O_RDONLY);
    if (file < 0) {
        return false;
    }
    bool is_mapped =
        mmap(whylate_gate_pages, MAPPED_BYTES, PROT_READ, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
             file, GATES_AT - WHYLATE_FIRST_GATE_OFFSET) != MAP_FAILED;
    close(file);
    return is_mapped;
}

/* Without the second mapping, a cold probe is only slower. */
void wly_gates_publish(const struct whylate_recorder *recorder)
{
    const uint8_t *gates = map_gates(recorder) ? &whylate_gate_pages[WHYLATE_FIRST_GATE_OFFSET]
                                               : recorder->area->gates;
    __atomic_store_n(&whylate_gates_by_site, gates, __ATOMIC_RELEASE);
}
