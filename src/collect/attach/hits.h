/* What the kernel reports of the traced tasks: their hits of probes, and their comings and goings.
 * Every event is inherited, so a thread or a process is traced from its first instruction. */
#ifndef WLY_COLLECT_ATTACH_HITS_H
#define WLY_COLLECT_ATTACH_HITS_H

#include "collect/attach/definitions.h"
#include "collect/family.h"
#include "collect/mappings.h"

enum wly_news_sort {
    WLY_NEWS_HIT,
    WLY_NEWS_BIRTH,
    WLY_NEWS_NAME,
    WLY_NEWS_EXEC,
    WLY_NEWS_EXIT,
    WLY_NEWS_CODE, /* was mapped */
    WLY_NEWS_LOSS, /* of anything, from now until `until_ns` */
    WLY_NEWS_LOST_COUNT
};

struct wly_news {
    uint64_t time_ns;
    uint32_t pid, tid;
    uint16_t sort, cpu;
    uint32_t order; /* of its reading */
    uint64_t event; /* the one that was opened, and that this task may have inherited */
    union {
        struct wly_fetched_words hit;
        struct wly_task parent;
        char name[16];
        struct wly_mapping code; /* whoever takes it frees the path */
        uint64_t until_ns, lost;
    };
};

struct wly_all_news {
    WLY_ARRAY(struct wly_news) all;
};

struct wly_hits;

/* With a buffer for each CPU. NULL, with errno set, if the kernel refuses. */
struct wly_hits *wly_hits_open(size_t buffer_bytes);
void wly_hits_close(struct wly_hits *hits);
size_t wly_hits_buffer_bytes(const struct wly_hits *hits);

/* Reports a thread's hits of a set of probes or, with a `tracepoint` of 0, its other news. Returns
 * 0, also if the thread has ended, or a negative errno value. */
int wly_hits_follow(struct wly_hits *hits, uint32_t tid, uint64_t tracepoint, bool from_exec);

/* To switch quickly between a task and one that inherited from it, the kernel swaps their events. A
 * probe stays in a process only while some event was made for one of its live threads, so it can
 * vanish when the other task ends. From Linux 6.12 the swap can be forbidden. Before, each process
 * needs an *anchor* for each set: an event that is not inherited, and so is never swapped. */
bool wly_hits_need_anchors(const struct wly_hits *hits);
void wly_hits_anchor(struct wly_hits *hits, uint32_t pid, uint64_t tracepoint);
void wly_hits_drop_ended_anchors(struct wly_hits *hits);

/* The kernel takes every probe out again. It does the same if this process is killed. */
void wly_hits_follow_none(struct wly_hits *hits);

/* Appends what has come, and sorts all by time. It may run beside the functions above. */
void wly_hits_read(struct wly_hits *hits, struct wly_all_news *news);

/* Whether a CPU has come online, on which nothing is seen. */
bool wly_hits_miss_a_cpu(const struct wly_hits *hits);

#endif
