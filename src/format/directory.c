#include "format/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/variables.h"

/* A recorder's byte in the capture's file. */
#define JOINED '\n'
#define TENTATIVE '?'

struct wly_file_name wly_chunks_name(uint32_t number)
{
    struct wly_file_name name;
    snprintf(name.text, sizeof name.text, "process-%u.wly", number);
    return name;
}

struct wly_file_name wly_pointer_name(uint32_t number)
{
    struct wly_file_name name;
    snprintf(name.text, sizeof name.text, "process-%u.live", number);
    return name;
}

struct wly_file_name wly_ring_name(uint32_t ring)
{
    struct wly_file_name name;
    snprintf(name.text, sizeof name.text, "ring-%u", ring);
    return name;
}

struct wly_file_name wly_ordered_ring_name(uint32_t order)
{
    struct wly_file_name name;
    snprintf(name.text, sizeof name.text, "ring-ordered-%u", order);
    return name;
}

struct wly_file_name wly_spare_ring_name(uint32_t spare)
{
    struct wly_file_name name;
    snprintf(name.text, sizeof name.text, "ring-spare-%u", spare);
    return name;
}

const char *wly_shared_root(void)
{
    const char *root = wly_variable("WHYLATE_SHM_DIR");
    return root && root[0] == '/' ? root : "/dev/shm";
}

static void make_parents(const char *path)
{
    char parent[WLY_PATH_BYTES];
    for (size_t i = 0; path[i] && i < sizeof parent; i++) {
        if (path[i] == '/' && i > 0 && path[i + strspn(path + i, "/")]) {
            parent[i] = '\0';
            mkdir(parent, 0777);
        }
        parent[i] = path[i];
    }
}

int wly_open_directory(const char *path, bool create)
{
    if (create && mkdir(path, 0700) != 0 && errno == ENOENT) {
        make_parents(path);
    }
    int why_not_made = create && mkdir(path, 0700) != 0 && errno != EEXIST ? errno : 0;
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        return directory;
    }
    return why_not_made ? -why_not_made : -errno;
}

int wly_open_file(int directory, const char *name, int flags)
{
    /* O_NONBLOCK, lest a planted FIFO stop the caller. */
    int file = openat(directory, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (file < 0) {
        return -errno;
    }
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(file);
        return -EINVAL;
    }
    /* A hard link redirects a write as well as a symbolic one does. */
    if ((flags & O_ACCMODE) != O_RDONLY && status.st_nlink > 1) {
        close(file);
        return -EMLINK;
    }
    return file;
}

/* An append is atomic, so the offset after it is this caller's alone, even across containers. */
static int join(int capture, char mark)
{
    int file = wly_open_file(capture, WLY_CAPTURE_FILE, O_WRONLY | O_CREAT | O_APPEND);
    if (file < 0) {
        return file;
    }
    off_t number = write(file, &mark, 1) == 1 ? lseek(file, 0, SEEK_CUR) : -errno;
    close(file);
    return number < WLY_MAX_PROCESSES ? (int)number : -EMLINK;
}

int wly_capture_join(int capture)
{
    return join(capture, JOINED);
}

/* A shared lock on the directory, over every number that it may get, says "still starting". */
int wly_capture_join_tentatively(int capture)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = wly_capture_process_count(capture) + 1};
    return join(capture, fcntl(capture, F_OFD_SETLK, &lock) == 0 ? TENTATIVE : JOINED);
}

void wly_capture_confirm(int capture, uint32_t number)
{
    int file = wly_open_file(capture, WLY_CAPTURE_FILE, O_WRONLY);
    if (file >= 0) {
        (void)!pwrite(file, &(char){JOINED}, 1, number - 1);
        close(file);
    }
}

/* In this order, since a recorder confirms before it unlocks. */
static bool is_abandoned(int capture, uint32_t number)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = number, .l_len = 1};
    if (fcntl(capture, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK) {
        return false;
    }
    int file = wly_open_file(capture, WLY_CAPTURE_FILE, O_RDONLY);
    if (file < 0) {
        return false;
    }
    char mark;
    bool is_tentative = pread(file, &mark, 1, number - 1) == 1 && mark == TENTATIVE;
    close(file);
    return is_tentative;
}

/* Under another name until it is whole. */
static bool write_empty_file(int capture, uint32_t number)
{
    struct wly_file_name unfinished;
    snprintf(unfinished.text, sizeof unfinished.text, "process-%u.new", number);
    struct wly_sink sink = {
        .file = wly_open_file(capture, unfinished.text, O_WRONLY | O_CREAT | O_EXCL)};
    if (sink.file < 0) {
        return false;
    }
    const struct wly_end end = {0};
    wly_sink_write_twice(&sink, WLY_CHUNK_END, &end, sizeof end, NULL, 0);
    close(sink.file);
    bool is_written = !sink.error && renameat(capture, unfinished.text, capture,
                                              wly_chunks_name(number).text) == 0;
    if (!is_written) {
        unlinkat(capture, unfinished.text, 0);
    }
    return is_written;
}

void wly_capture_strike_off(int capture, uint32_t number)
{
    if (!is_abandoned(capture, number) ||
        faccessat(capture, wly_chunks_name(number).text, F_OK, 0) == 0) {
        return;
    }
    char path[WLY_SHARED_PATH_BYTES];
    struct wly_shared shared;
    bool has_pointer = wly_read_pointer(capture, number, path) == 0;
    /* One that got as far as an area is saved like any other. */
    if (has_pointer && wly_shared_open(&shared, path) != -ENOENT) {
        wly_shared_close(&shared);
        return;
    }
    if (write_empty_file(capture, number)) {
        if (has_pointer) {
            wly_shared_remove(path);
        }
        unlinkat(capture, wly_pointer_name(number).text, 0);
        wly_capture_confirm(capture, number);
    }
}

uint32_t wly_capture_process_count(int capture)
{
    struct stat status;
    if (fstatat(capture, WLY_CAPTURE_FILE, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return 0;
    }
    return status.st_size < WLY_MAX_PROCESSES ? (uint32_t)status.st_size : WLY_MAX_PROCESSES - 1;
}

bool wly_lock(int file)
{
    struct flock lock = {.l_type = F_WRLCK};
    /* A file system without locks has no other holder either. */
    return fcntl(file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool wly_is_locked(int file)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool is_name_locked(int directory, const char *name)
{
    int file = wly_open_file(directory, name, O_RDONLY);
    if (file < 0) {
        return false;
    }
    bool is_locked = wly_is_locked(file);
    close(file);
    return is_locked;
}

bool wly_capture_has_collector(int capture)
{
    return is_name_locked(capture, WLY_CAPTURE_FILE);
}

int wly_read_pointer(int capture, uint32_t number, char path[WLY_SHARED_PATH_BYTES])
{
    int file = wly_open_file(capture, wly_pointer_name(number).text, O_RDONLY);
    if (file < 0) {
        return file;
    }
    ssize_t length = read(file, path, WLY_SHARED_PATH_BYTES);
    close(file);
    if (length <= 0 || path[length - 1] != '\n') {
        return -EAGAIN;
    }
    path[length - 1] = '\0';
    return 0;
}

bool wly_capture_points_to(int capture, uint32_t number, const char *shared_path)
{
    char path[WLY_SHARED_PATH_BYTES];
    return wly_read_pointer(capture, number, path) == 0 && strcmp(path, shared_path) == 0;
}

int wly_shared_make(int capture, uint32_t number, char path[WLY_SHARED_PATH_BYTES])
{
    uint64_t token = wly_clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
    (void)!getrandom(&token, sizeof token, GRND_NONBLOCK);
    int length = snprintf(path, WLY_SHARED_PATH_BYTES, "%s/" WLY_SHARED_PREFIX "%016" PRIx64,
                          wly_shared_root(), token);
    if (length + 1 >= WLY_SHARED_PATH_BYTES) {
        return -ENAMETOOLONG;
    }
    int pointer =
        wly_open_file(capture, wly_pointer_name(number).text, O_WRONLY | O_CREAT | O_EXCL);
    if (pointer < 0) {
        return pointer;
    }
    wly_lock(pointer);
    path[length] = '\n';
    ssize_t written = write(pointer, path, (size_t)length + 1);
    int error = written < 0 ? errno : ENOSPC;
    path[length] = '\0';
    if (written == length + 1) {
        if (mkdir(path, 0700) == 0) {
            return pointer;
        }
        error = errno;
    }
    close(pointer);
    return -error;
}

static int open_shared_directory(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash || strncmp(slash + 1, WLY_SHARED_PREFIX, strlen(WLY_SHARED_PREFIX)) != 0) {
        return -EINVAL;
    }
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (directory >= 0 && geteuid() != 0 &&
        (fstat(directory, &status) != 0 || status.st_uid != geteuid())) {
        close(directory);
        return -EPERM;
    }
    return directory < 0 ? -errno : directory;
}

int wly_shared_open(struct wly_shared *shared, const char *path)
{
    *shared = (struct wly_shared){0};
    snprintf(shared->path, sizeof shared->path, "%s", path);
    int directory = open_shared_directory(path);
    if (directory < 0) {
        return directory;
    }
    int file = wly_open_file(directory, WLY_AREA_FILE, O_RDWR);
    close(directory);
    if (file < 0) {
        return file;
    }
    struct stat status;
    struct wly_area *area = MAP_FAILED;
    if (fstat(file, &status) == 0 && status.st_size == sizeof *area) {
        area = mmap(NULL, sizeof *area, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (area == MAP_FAILED) {
        close(file);
        return -EPROTO;
    }
    shared->area_file = file;
    shared->area = area;
    /* The counter of an emulated program cannot be converted here, so it saves its own rings. */
    if ((area->magic != WLY_AREA_MAGIC && area->magic != WLY_OLDEST_AREA_MAGIC) ||
        (area->process.clock != WLY_CLOCK_MONOTONIC && area->process.clock != WLY_CLOCK_COUNTER)) {
        wly_shared_close(shared);
        return -EPROTO;
    }
    return 0;
}

int wly_shared_open_in(struct wly_shared *shared, int capture, uint32_t number)
{
    char path[WLY_SHARED_PATH_BYTES];
    shared->area = NULL;
    int result = wly_read_pointer(capture, number, path);
    return result < 0 ? result : wly_shared_open(shared, path);
}

void wly_shared_close(struct wly_shared *shared)
{
    if (shared->area) {
        munmap(shared->area, sizeof *shared->area);
        close(shared->area_file);
        shared->area = NULL;
    }
}

bool wly_shared_is_alive(const struct wly_shared *shared)
{
    return !__atomic_load_n(&shared->area->is_closed, __ATOMIC_ACQUIRE) &&
           wly_is_locked(shared->area_file);
}

bool wly_shared_stays_alive(const struct wly_shared *shared)
{
    uint32_t standby = WLY_STANDING_BY;
    if (__atomic_compare_exchange_n(&shared->area->standby, &standby, WLY_DISMISSED, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        __atomic_store_n(&shared->area->is_closed, true, __ATOMIC_RELEASE);
    }
    return wly_shared_is_alive(shared);
}

bool wly_shared_belongs_to(const struct wly_shared *shared, int capture)
{
    struct stat status;
    return fstat(capture, &status) == 0 && status.st_dev == shared->area->capture_device &&
           status.st_ino == shared->area->capture_inode;
}

bool wly_is_shared_name(const char *name)
{
    const size_t prefix_length = strlen(WLY_SHARED_PREFIX);
    const size_t token_length = 16;
    return strncmp(name, WLY_SHARED_PREFIX, prefix_length) == 0 &&
           strlen(name) == prefix_length + token_length &&
           strspn(name + prefix_length, "0123456789abcdef") == token_length;
}

/* Through the system call, since opendir() allocates. */
void wly_list_directory(int directory,
                        void (*visit)(int directory, const char *name, void *context),
                        void *context)
{
    alignas(struct dirent64) char entries[1024];
    long length;
    while ((length = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)&entries[at];
            visit(directory, entry->d_name, context);
            at += entry->d_reclen;
        }
    }
}

static void remove_if_recorders(int directory, const char *name, void *unused)
{
    (void)unused;
    if (strncmp(name, WLY_AREA_FILE, strlen(WLY_AREA_FILE)) == 0 ||
        strncmp(name, "ring-", 5) == 0) {
        unlinkat(directory, name, 0);
    }
}

void wly_shared_remove(const char *path)
{
    int directory = open_shared_directory(path);
    if (directory < 0) {
        return;
    }
    /* The area goes first, so that what a kill leaves here is never taken for rings to save. */
    unlinkat(directory, WLY_AREA_FILE, 0);
    wly_list_directory(directory, remove_if_recorders, NULL);
    close(directory);
    rmdir(path);
}

void wly_capture_sweep(int capture, uint32_t number)
{
    wly_capture_strike_off(capture, number);
    char path[WLY_SHARED_PATH_BYTES];
    /* In this order: a pointer is locked before it is whole, and until there is an area. */
    if (wly_read_pointer(capture, number, path) < 0 ||
        is_name_locked(capture, wly_pointer_name(number).text)) {
        return;
    }
    int directory = open_shared_directory(path);
    if (directory < 0) {
        return;
    }
    bool lacks_area = faccessat(directory, WLY_AREA_FILE, F_OK, 0) != 0 && errno == ENOENT;
    close(directory);
    if (lacks_area) {
        wly_shared_remove(path);
        unlinkat(capture, wly_pointer_name(number).text, 0);
    }
}

uint64_t wly_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

/* The C library's points into argv[0], which nginx and others overwrite with a title. A program
 * that points it elsewhere has renamed itself. */
static const char *program_name_at_load;
static char program_name[sizeof((struct wly_process *)0)->name];

__attribute__((constructor)) static void keep_program_name(void)
{
    program_name_at_load = program_invocation_short_name;
    snprintf(program_name, sizeof program_name, "%s", program_invocation_short_name);
}

void wly_name_process(struct wly_process *process)
{
    snprintf(process->name, sizeof process->name, "%s",
             program_name_at_load == program_invocation_short_name ? program_name
                                                                   : program_invocation_short_name);
}

void wly_describe_process(struct wly_process *process, enum wly_host_clock clock)
{
    *process = (struct wly_process){.pid = (uint32_t)getpid(), .clock = clock};
    wly_name_process(process);
    gethostname(process->host, sizeof process->host - 1);
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        const size_t uuid_length = 36;
        if (read(file, process->boot_id, uuid_length) < 0) {
            process->boot_id[0] = '\0';
        }
        close(file);
    }
}

void wly_area_begin(struct wly_area *area, int capture, uint32_t number, enum wly_host_clock clock)
{
    struct stat status = {0};
    fstat(capture, &status);
    area->magic = WLY_AREA_MAGIC;
    area->number = number;
    area->pid_namespace = wly_pid_namespace();
    area->time_namespace_offset_ns = wly_time_namespace_offset_ns();
    area->capture_device = status.st_dev;
    area->capture_inode = status.st_ino;
    wly_describe_process(&area->process, clock);
}
