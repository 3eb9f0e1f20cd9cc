#include "collect/attach/hits.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "collect/perf_buffer.h"
#include "format/clock.h"

#define LEAST_BUFFER_BYTES (32U << 10)

struct sample_id {
    uint32_t pid, tid;
    uint64_t time_ns, event;
};

union kernel_record {
    struct {
        struct perf_event_header header;
        union {
            struct __attribute__((packed)) {
                struct sample_id id;
                uint32_t raw_bytes;
                uint64_t trace_head;
                struct wly_fetched_words words;
            } sample;
            struct {
                uint32_t pid, parent_pid, tid, parent_tid;
            } task;
            struct {
                uint32_t pid, tid;
                char name[16];
            } renaming;
            struct {
                uint32_t pid, tid;
                uint64_t start, bytes, offset;
                uint32_t major, minor;
                uint64_t inode, generation;
                uint32_t protection, flags;
                char path[PATH_MAX];
            } mapping;
            struct {
                uint64_t id, count;
            } lost;
        };
    };
    char bytes[PATH_MAX + 128];
};

struct buffer {
    struct wly_perf_buffer mapped;
    uint16_t cpu;
    uint64_t latest_ns;
};

struct anchor {
    uint32_t pid;
    int file;
};

struct wly_hits {
    WLY_ARRAY(struct buffer) buffers;
    WLY_ARRAY(int) followers;
    WLY_ARRAY(struct anchor) anchors;
    bool needs_anchors;
    int64_t clock_offset_ns;
};

static const struct perf_event_attr no_event = {
    .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .sample_type = PERF_SAMPLE_ID};

/* An inherited event whose samples would hold its own count is what forbids the swap. */
static bool can_forbid_swaps(void)
{
    struct perf_event_attr attributes = no_event;
    attributes.inherit = 1;
    attributes.sample_type |= PERF_SAMPLE_READ;
    int file = wly_perf_event_open(attributes, 0, -1);
    return file >= 0 && close(file) == 0;
}

struct wly_hits *wly_hits_open(size_t buffer_bytes)
{
    struct wly_hits *hits = wly_allocate(1, sizeof *hits);
    hits->clock_offset_ns = wly_time_namespace_offset_ns();
    hits->needs_anchors = !can_forbid_swaps();
    size_t bytes = LEAST_BUFFER_BYTES;
    while (bytes < buffer_bytes) {
        bytes *= 2;
    }
    struct wly_cpus cpus = wly_online_cpus("/sys");
    int result = cpus.online.count ? 0 : -ENODEV;
    for (size_t i = 0; i < cpus.online.count && result == 0; i++) {
        struct buffer *buffer = WLY_APPEND(&hits->buffers);
        *buffer = (struct buffer){.cpu = cpus.online.items[i], .latest_ns = wly_now_ns()};
        result = wly_perf_buffer_map(&buffer->mapped, wly_perf_event_open(no_event, 0, buffer->cpu),
                                     bytes, LEAST_BUFFER_BYTES);
    }
    free(cpus.online.items);
    if (result < 0) {
        wly_hits_close(hits);
        errno = -result;
        return NULL;
    }
    return hits;
}

size_t wly_hits_buffer_bytes(const struct wly_hits *hits)
{
    return hits->buffers.items->mapped.control->data_size;
}

bool wly_hits_need_anchors(const struct wly_hits *hits)
{
    return hits->needs_anchors;
}

void wly_hits_anchor(struct wly_hits *hits, uint32_t pid, uint64_t tracepoint)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT, .config = tracepoint, .disabled = 1};
    int file = wly_perf_event_open(attributes, (int)pid, -1);
    if (file >= 0) {
        *WLY_APPEND(&hits->anchors) = (struct anchor){pid, file};
    }
}

void wly_hits_drop_ended_anchors(struct wly_hits *hits)
{
    for (size_t i = hits->anchors.count; i-- > 0;) {
        if (kill((pid_t)hits->anchors.items[i].pid, 0) != 0 && errno == ESRCH) {
            close(hits->anchors.items[i].file);
            hits->anchors.items[i] = hits->anchors.items[--hits->anchors.count];
        }
    }
}

void wly_hits_follow_none(struct wly_hits *hits)
{
    while (hits->anchors.count) {
        close(hits->anchors.items[--hits->anchors.count].file);
    }
    while (hits->followers.count) {
        close(hits->followers.items[--hits->followers.count]);
    }
}

void wly_hits_close(struct wly_hits *hits)
{
    if (!hits) {
        return;
    }
    wly_hits_follow_none(hits);
    for (size_t i = 0; i < hits->buffers.count; i++) {
        wly_perf_buffer_close(&hits->buffers.items[i].mapped);
    }
    free(hits->buffers.items);
    free(hits->followers.items);
    free(hits->anchors.items);
    free(hits);
}

int wly_hits_follow(struct wly_hits *hits, uint32_t tid, uint64_t tracepoint, bool from_exec)
{
    struct perf_event_attr attributes = no_event;
    if (tracepoint) {
        attributes.type = PERF_TYPE_TRACEPOINT;
        attributes.config = tracepoint;
        attributes.sample_period = 1;
        attributes.sample_type |= PERF_SAMPLE_RAW;
    } else {
        attributes.task = attributes.comm = attributes.comm_exec = 1;
        attributes.mmap = attributes.mmap2 = 1;
        attributes.sample_type |= hits->needs_anchors ? 0 : PERF_SAMPLE_READ;
    }
    attributes.inherit = 1;
    attributes.disabled = attributes.enable_on_exec = from_exec;
    for (size_t i = 0; i < hits->buffers.count; i++) {
        const struct buffer *buffer = &hits->buffers.items[i];
        int file = wly_perf_event_open_into(&buffer->mapped, attributes, (int)tid, buffer->cpu);
        if (file < 0) {
            return file == -ESRCH ? 0 : file;
        }
        *WLY_APPEND(&hits->followers) = file;
    }
    return 0;
}

/* Returns false if it is of no interest. */
static bool read_record(const union kernel_record *record, struct wly_news *news)
{
    switch (record->header.type) {
    case PERF_RECORD_SAMPLE:
        news->sort = WLY_NEWS_HIT;
        news->hit = record->sample.words;
        return record->header.size >= sizeof record->header + sizeof record->sample;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        news->sort = record->header.type == PERF_RECORD_FORK ? WLY_NEWS_BIRTH : WLY_NEWS_EXIT;
        news->parent = (struct wly_task){news->pid, news->tid};
        news->pid = record->task.pid;
        news->tid = record->task.tid;
        return true;
    case PERF_RECORD_COMM:
        news->sort =
            record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? WLY_NEWS_EXEC : WLY_NEWS_NAME;
        news->pid = record->renaming.pid;
        news->tid = record->renaming.tid;
        memcpy(news->name, record->renaming.name, sizeof news->name - 1);
        return true;
    case PERF_RECORD_MMAP2:
        news->sort = WLY_NEWS_CODE;
        news->code = (struct wly_mapping){
            .start = record->mapping.start,
            .end = record->mapping.start + record->mapping.bytes,
            .inode = record->mapping.inode,
            .path = record->mapping.inode ? wly_copy_text(record->mapping.path) : NULL};
        return record->mapping.inode != 0;
    case PERF_RECORD_LOST:
        news->sort = WLY_NEWS_LOST_COUNT;
        news->lost = record->lost.count;
        return true;
    default:
        return false;
    }
}

static void take_record(const struct wly_hits *hits, struct buffer *buffer,
                        const union kernel_record *record, struct wly_all_news *all)
{
    struct sample_id id;
    size_t bytes = record->header.size;
    if (bytes < sizeof record->header + sizeof id || bytes > sizeof *record) {
        return;
    }
    bool is_sample = record->header.type == PERF_RECORD_SAMPLE;
    memcpy(&id, record->bytes + (is_sample ? sizeof record->header : bytes - sizeof id), sizeof id);
    struct wly_news news = {.time_ns = id.time_ns + (uint64_t)hits->clock_offset_ns,
                            .pid = id.pid,
                            .tid = id.tid,
                            .cpu = buffer->cpu,
                            .order = (uint32_t)all->all.count,
                            .event = id.event};
    if (read_record(record, &news)) {
        *WLY_APPEND(&all->all) = news;
        buffer->latest_ns = news.time_ns;
    }
}

static int earliest_first(const void *left, const void *right)
{
    const struct wly_news *a = left;
    const struct wly_news *b = right;
    return a->time_ns != b->time_ns ? WLY_COMPARE(a->time_ns, b->time_ns)
                                    : WLY_COMPARE(a->order, b->order);
}

void wly_hits_read(struct wly_hits *hits, struct wly_all_news *news)
{
    union kernel_record record;
    for (size_t i = 0; i < hits->buffers.count; i++) {
        struct buffer *buffer = &hits->buffers.items[i];
        while (wly_perf_buffer_next(&buffer->mapped, &record, sizeof record)) {
            take_record(hits, buffer, &record, news);
        }
        /* The kernel's own notice of loss comes with the CPU's next record, which may be never. */
        if (wly_perf_buffer_was_full(&buffer->mapped, sizeof record)) {
            *WLY_APPEND(&news->all) = (struct wly_news){
                .time_ns = buffer->latest_ns + 1, .sort = WLY_NEWS_LOSS, .until_ns = wly_now_ns()};
        }
    }
    if (news->all.count) {
        qsort(news->all.items, news->all.count, sizeof *news->all.items, earliest_first);
    }
}

bool wly_hits_miss_a_cpu(const struct wly_hits *hits)
{
    struct wly_cpus cpus = wly_online_cpus("/sys");
    size_t watched = 0; /* both lists ascend */
    for (size_t i = 0; i < hits->buffers.count && watched < cpus.online.count; i++) {
        watched += cpus.online.items[watched] == hits->buffers.items[i].cpu;
    }
    free(cpus.online.items);
    return watched < cpus.online.count;
}
