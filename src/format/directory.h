/* The files of a capture, and the shared memory that they point to.
 *
 *     whylate.capture    one byte for each recorder that has joined; a collector holds its lock
 *     process-N.wly      the chunks of recorder N; whoever writes it holds its lock
 *     process-N.live     the path of N's directory in shared memory, until that has been saved
 *
 * Nothing here allocates or follows a symbolic link inside a capture. Functions that return an int
 * give a negative errno value on failure.
 */
#ifndef WLY_FORMAT_DIRECTORY_H
#define WLY_FORMAT_DIRECTORY_H

#include "format/ring.h"

#define WLY_CAPTURE_FILE "whylate.capture"
#define WLY_SHARED_PREFIX "whylate-"
#define WLY_MAX_PROCESSES (1U << 22)
#define WLY_SHARED_PATH_BYTES 512

struct wly_file_name {
    char text[40];
};

struct wly_file_name wly_chunks_name(uint32_t number);
struct wly_file_name wly_pointer_name(uint32_t number);
struct wly_file_name wly_ring_name(uint32_t ring);
struct wly_file_name wly_ordered_ring_name(uint32_t order);
struct wly_file_name wly_spare_ring_name(uint32_t spare);

/* Where directories in shared memory are made: WHYLATE_SHM_DIR, or /dev/shm. */
const char *wly_shared_root(void);

/* Opens a directory, after making it and its parents if `create` is set. */
int wly_open_directory(const char *path, bool create);

/* Opens a regular file, and nothing else, directly in `directory`. A new one is private. One
 * that has a second name is opened only for reading. */
int wly_open_file(int directory, const char *name, int flags);

/* Calls `visit` for each entry of a directory that has just been opened. */
void wly_list_directory(int directory,
                        void (*visit)(int directory, const char *name, void *context),
                        void *context);

/* Whether an entry of the shared root has the name of a recorder's directory. */
bool wly_is_shared_name(const char *name);

/* Returns the next free number, from 1. */
int wly_capture_join(int capture);
uint32_t wly_capture_process_count(int capture);

/* The same, for a recorder that is starting. If `capture` is closed before the number is confirmed,
 * as by a kill, it has recorded nothing, and so has lost nothing. */
int wly_capture_join_tentatively(int capture);
void wly_capture_confirm(int capture, uint32_t number);

/* Gives a number that will never be confirmed an empty file, so that no reader misses it. */
void wly_capture_strike_off(int capture, uint32_t number);

/* Takes the file's lock without waiting. It lasts until the file is closed and unmapped. */
bool wly_lock(int file);
bool wly_is_locked(int file); /* by another open of it */
bool wly_capture_has_collector(int capture);

/* The path in recorder `number`'s pointer. -ENOENT: none; -EAGAIN: not whole yet. */
int wly_read_pointer(int capture, uint32_t number, char path[WLY_SHARED_PATH_BYTES]);

bool wly_capture_points_to(int capture, uint32_t number, const char *shared_path);

/* Makes recorder `number`'s directory in shared memory. The pointer comes first, so that shared
 * memory is never there without it. Returns it open and locked, which says "alive" until there is
 * an area to say so. */
int wly_shared_make(int capture, uint32_t number, char path[WLY_SHARED_PATH_BYTES]);

/* Says in a new area that it is the calling process's, and for which capture. */
void wly_area_begin(struct wly_area *area, int capture, uint32_t number, enum wly_host_clock clock);

/* A recorder's shared memory, as others see it. Its content is not to be trusted. */
struct wly_shared {
    char path[WLY_SHARED_PATH_BYTES];
    int area_file;
    struct wly_area *area;
};

/* -ENOENT: not there (yet); -EPROTO: of another version or architecture; -EPERM: another user's. */
int wly_shared_open(struct wly_shared *shared, const char *path);
int wly_shared_open_in(struct wly_shared *shared, int capture, uint32_t number);
void wly_shared_close(struct wly_shared *shared);

/* Whether its recorder may still write. */
bool wly_shared_is_alive(const struct wly_shared *shared);

/* The same, but one that only stands by is dismissed, so that it keeps no capture in use. */
bool wly_shared_stays_alive(const struct wly_shared *shared);

/* Whether it was made for this very directory, rather than for one that this is a copy of. */
bool wly_shared_belongs_to(const struct wly_shared *shared, int capture);

/* Removes a directory in shared memory, if it is ours by name and owner. */
void wly_shared_remove(const char *path);

/* Removes shared memory without an area, and its pointer: what is left when a recorder is killed as
 * it starts, or whoever saved it is killed while removing it. */
void wly_capture_sweep(int capture, uint32_t number);

/* A number that processes share if their pids mean the same. */
uint64_t wly_pid_namespace(void);

/* Describes the calling process. */
void wly_describe_process(struct wly_process *process, enum wly_host_clock clock);
void wly_name_process(struct wly_process *process);

#endif
