#include "collect/spares.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The recorder has claimed these pages. Where a file is missing, it makes one itself. */
static void make_file(int directory, uint32_t number, uint64_t block_count)
{
    static char zeros[WLY_BLOCK_BYTES];
    struct wly_file_name name = wly_ordered_ring_name(number);
    int file = wly_open_file(directory, name.text, O_WRONLY | O_CREAT | O_EXCL);
    if (file < 0) {
        return;
    }
    uint64_t head_bytes = WLY_RING_HEADER_BYTES + wly_table_blocks(block_count) * WLY_BLOCK_BYTES;
    struct stat owner;
    bool is_made = fstat(directory, &owner) == 0 && fchown(file, owner.st_uid, (gid_t)-1) == 0 &&
                   ftruncate(file, (off_t)(head_bytes + block_count * WLY_BLOCK_BYTES)) == 0;
    for (uint64_t i = 0; is_made && i < head_bytes / WLY_BLOCK_BYTES + WLY_MIN_BLOCKS; i++) {
        is_made = write(file, zeros, sizeof zeros) == sizeof zeros;
    }
    if (!is_made) {
        unlinkat(directory, name.text, 0);
    }
    close(file);
}

/* The program may have scribbled on its order, so that is held to what it could need. */
void wly_deliver_spares(const struct wly_shared *shared)
{
    struct wly_area *area = shared->area;
    uint32_t ordered = __atomic_load_n(&area->ordered_rings, __ATOMIC_ACQUIRE);
    uint32_t delivered = __atomic_load_n(&area->delivered_rings, __ATOMIC_RELAXED);
    uint32_t block_count = __atomic_load_n(&area->ordered_ring_blocks, __ATOMIC_RELAXED);
    uint32_t rings = __atomic_load_n(&area->ring_count, __ATOMIC_RELAXED);
    if (ordered <= delivered || rings > WLY_MAX_RINGS || ordered > rings + 2 * WLY_SPARE_RINGS ||
        block_count > WLY_MAX_ORDERED_BLOCKS) {
        return;
    }
    int directory = open(shared->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) {
        return;
    }
    for (unsigned made = 0; delivered < ordered && made < WLY_SPARE_RINGS; made++) {
        make_file(directory, delivered++, block_count);
        __atomic_store_n(&area->delivered_rings, delivered, __ATOMIC_RELEASE);
    }
    close(directory);
}
