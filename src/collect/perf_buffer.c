#include "collect/perf_buffer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "collect/proc.h"

int wly_perf_event_open(struct perf_event_attr attributes, int tid, int cpu)
{
    attributes.size = sizeof attributes;
    attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.exclude_hv = 1;
    attributes.sample_id_all = 1;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    int file = (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return file < 0 ? -errno : file;
}

int wly_perf_buffer_map(struct wly_perf_buffer *buffer, int file, size_t bytes, size_t least_bytes)
{
    *buffer = (struct wly_perf_buffer){.file = -1};
    if (file < 0) {
        return file;
    }
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (bytes = WLY_MAX(bytes, page_bytes); bytes >= WLY_MAX(least_bytes, page_bytes);
         bytes /= 2) {
        void *memory = mmap(NULL, page_bytes + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (memory != MAP_FAILED) {
            *buffer = (struct wly_perf_buffer){.file = file, .control = memory};
            return 0;
        }
    }
    close(file);
    return -ENOMEM;
}

int wly_perf_event_open_into(const struct wly_perf_buffer *buffer,
                             struct perf_event_attr attributes, int tid, int cpu)
{
    int file = wly_perf_event_open(attributes, tid, cpu);
    if (file >= 0 && ioctl(file, PERF_EVENT_IOC_SET_OUTPUT, buffer->file) != 0) {
        int error = errno;
        close(file);
        return -error;
    }
    return file;
}

void wly_perf_buffer_close_file(struct wly_perf_buffer *buffer)
{
    if (buffer->file >= 0) {
        close(buffer->file);
    }
    buffer->file = -1;
}

void wly_perf_buffer_close(struct wly_perf_buffer *buffer)
{
    if (buffer->control) {
        munmap(buffer->control, buffer->control->data_offset + buffer->control->data_size);
        wly_perf_buffer_close_file(buffer);
        buffer->control = NULL;
    }
}

static void copy_out(const struct wly_perf_buffer *buffer, void *out, size_t bytes)
{
    const char *data = (const char *)buffer->control + buffer->control->data_offset;
    size_t offset = buffer->position % buffer->control->data_size;
    size_t before_wrap = WLY_MIN(bytes, buffer->control->data_size - offset);
    memcpy(out, data + offset, before_wrap);
    memcpy((char *)out + before_wrap, data, bytes - before_wrap);
}

bool wly_perf_buffer_next(struct wly_perf_buffer *buffer, void *record, size_t capacity)
{
    if (buffer->position == buffer->control->data_tail) {
        buffer->end = __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
    }
    if (buffer->position >= buffer->end) {
        buffer->start = buffer->control->data_tail;
        /* Release: the kernel may reuse the room only after it has been read. */
        __atomic_store_n(&buffer->control->data_tail, buffer->position, __ATOMIC_RELEASE);
        return false;
    }
    struct perf_event_header header;
    copy_out(buffer, &header, sizeof header);
    size_t bytes = WLY_MAX(header.size, sizeof header);
    copy_out(buffer, record, WLY_MIN(bytes, capacity));
    buffer->position += bytes;
    return true;
}

/* The kernel may fill it up to the moment when the room is given back, so the head is read after.
 */
bool wly_perf_buffer_was_full(const struct wly_perf_buffer *buffer, size_t bytes)
{
    __sync_synchronize();
    uint64_t head = __atomic_load_n(&buffer->control->data_head, __ATOMIC_RELAXED);
    return head - buffer->start + bytes >= buffer->control->data_size;
}

struct wly_cpus wly_online_cpus(const char *sysfs)
{
    struct wly_cpus cpus = {0};
    char list[4096]; /* such as "0-3,8,10-11" */
    wly_read_text(list, sizeof list, "%s/devices/system/cpu/online", sysfs);
    for (char *at = list; *at >= '0' && *at <= '9'; at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < UINT16_MAX; cpu++) {
            *WLY_APPEND(&cpus.online) = (uint16_t)cpu;
        }
    }
    return cpus;
}
