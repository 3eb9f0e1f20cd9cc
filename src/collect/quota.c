#include "collect/quota.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "collect/proc.h"
#include "format/clock.h"

#define MAX_GROUPS 64U
#define MAX_LIMITS 4U
#define KEPT_READINGS 64U
#define LIMITS_FRESH_NS (100 * WLY_NS_PER_MS)
#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU /* the kernel's PROC_CGROUP_INIT_INO */

struct reading {
    uint64_t time_ns;
    struct wly_throttling sums;
};

struct wly_quota {
    char *path;
    uint64_t checked_ns;
    struct {
        int statistics;     /* its cpu.stat, or cpu.stat.local */
        size_t path_length; /* tells the ancestors apart */
        struct wly_throttling sums;
    } limits[MAX_LIMITS];
    size_t limit_count;
    struct reading changes[KEPT_READINGS]; /* the latest, by count modulo the size */
    uint64_t change_count;
};

struct wly_quotas {
    char *mount_point, *mount_root; /* NULL if the CPU controller is not mounted */
    bool is_version_1;
    bool hides_ancestors; /* as in a container */
    bool may_be_hidden;
    WLY_ARRAY(struct wly_quota *) groups;
};

static bool lists_cpu(const char *list)
{
    char *enclosed = wly_format_text(",%s,", list);
    bool is_listed = strstr(enclosed, ",cpu,") != NULL;
    free(enclosed);
    return is_listed;
}

/* Since Linux 6.6, cpu.stat.local sums what a group was throttled by any quota, its ancestors' too.
 * It is empty where the group has no CPU controller of its own. */
static bool has_local_sum(const char *path, size_t length)
{
    char text[32];
    wly_read_text(text, sizeof text, "%.*s/cpu.stat.local", (int)length, path);
    return strstr(text, "throttled_") != NULL;
}

/* No quota lies on the true root, which is "/" only outside any cgroup namespace. */
static bool is_in_true_root(uint32_t tid)
{
    char text[4096];
    struct stat space;
    wly_read_text(text, sizeof text, "/proc/%u/task/%u/cgroup", tid, tid);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || lists_cpu(controllers)) && strcmp(line, "/") != 0) {
            return false;
        }
    }
    return stat("/proc/self/ns/cgroup", &space) != 0 || space.st_ino == INITIAL_CGROUP_NAMESPACE;
}

/* Where version 1 has the controller, version 2 cannot. */
struct wly_quotas *wly_quotas_new(void)
{
    struct wly_quotas *quotas = wly_allocate(1, sizeof *quotas);
    char *mounts = wly_read_whole_text("/proc/self/mountinfo");
    for (char *rest = mounts, *line; !quotas->is_version_1 && (line = strsep(&rest, "\n"));) {
        char root[1024], point[1024], type[16], options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, point) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2) {
            continue;
        }
        quotas->is_version_1 = strcmp(type, "cgroup") == 0 && lists_cpu(options);
        if (quotas->is_version_1 || (strcmp(type, "cgroup2") == 0 && !quotas->mount_point)) {
            free(quotas->mount_point);
            free(quotas->mount_root);
            quotas->mount_point = wly_copy_text(point);
            quotas->mount_root = wly_copy_text(strcmp(root, "/") == 0 ? "" : root);
        }
    }
    free(mounts);
    /* Only the true root has the first file, and only it lacks the second. */
    char text[16];
    quotas->hides_ancestors =
        !quotas->mount_point ||
        (quotas->is_version_1
             ? !wly_read_text(text, sizeof text, "%s/cgroup.sane_behavior", quotas->mount_point)
             : wly_read_text(text, sizeof text, "%s/cgroup.type", quotas->mount_point));
    quotas->may_be_hidden =
        quotas->mount_point ? quotas->hides_ancestors &&
                                  !has_local_sum(quotas->mount_point, strlen(quotas->mount_point))
                            : !is_in_true_root((uint32_t)gettid());
    return quotas;
}

bool wly_quotas_may_be_hidden(const struct wly_quotas *quotas)
{
    return quotas->may_be_hidden;
}

uint64_t wly_cgroup_of(uint32_t tid)
{
    char text[4096];
    return wly_read_text(text, sizeof text, "/proc/%u/task/%u/cgroup", tid, tid)
               ? wly_mix_text(0, text)
               : 0;
}

void wly_quotas_free(struct wly_quotas *quotas)
{
    for (size_t i = 0; i < quotas->groups.count; i++) {
        struct wly_quota *group = quotas->groups.items[i];
        while (group->limit_count) {
            close(group->limits[--group->limit_count].statistics);
        }
        free(group->path);
        free(group);
    }
    free(quotas->groups.items);
    free(quotas->mount_point);
    free(quotas->mount_root);
    free(quotas);
}

static struct wly_throttling read_sums(int statistics)
{
    char text[1024];
    ssize_t length = pread(statistics, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return (struct wly_throttling){wly_number_after(text, "throttled_time ") +
                                       wly_number_after(text, "throttled_usec ") * 1000,
                                   wly_number_after(text, "nr_throttled ")};
}

static bool has_limit(const struct wly_quotas *quotas, const char *path, size_t length)
{
    char text[32];
    wly_read_text(text, sizeof text, "%.*s/%s", (int)length, path,
                  quotas->is_version_1 ? "cpu.cfs_quota_us" : "cpu.max");
    return *text >= '1' && *text <= '9'; /* "-1" and "max" are none */
}

static bool add_sum(struct wly_quota *group, size_t length, const char *file)
{
    for (size_t i = 0; i < group->limit_count; i++) {
        if (group->limits[i].path_length == length) {
            return true;
        }
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)length, group->path, file);
    int statistics = group->limit_count < MAX_LIMITS ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (statistics >= 0) {
        group->limits[group->limit_count].statistics = statistics;
        group->limits[group->limit_count].path_length = length;
        group->limits[group->limit_count++].sums = read_sums(statistics);
    }
    return statistics >= 0;
}

/* Where all ancestors can be seen, only those with a quota need watching. */
static void find_sums(struct wly_quotas *quotas, struct wly_quota *group)
{
    const char *path = group->path;
    for (size_t length = strlen(path); length >= strlen(quotas->mount_point); length--) {
        if (path[length] && path[length] != '/') {
            continue;
        }
        if (quotas->hides_ancestors && has_local_sum(path, length)) {
            quotas->may_be_hidden |= !add_sum(group, length, "cpu.stat.local");
            return;
        }
        if (has_limit(quotas, path, length)) {
            quotas->may_be_hidden |= !add_sum(group, length, "cpu.stat");
        }
    }
}

/* The directory of the thread's cgroup, or NULL. The caller frees it. */
static char *path_of(const struct wly_quotas *quotas, uint32_t tid)
{
    char text[4096]; /* lines of "3:cpu,cpuacct:/path", or "0::/path" for version 2 */
    wly_read_text(text, sizeof text, "/proc/%u/task/%u/cgroup", tid, tid);
    size_t root_length = strlen(quotas->mount_root);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (quotas->is_version_1 ? lists_cpu(controllers) : !*controllers) &&
            strncmp(line, quotas->mount_root, root_length) == 0) {
            const char *below = line + root_length;
            return wly_format_text("%s%s", quotas->mount_point, strcmp(below, "/") ? below : "");
        }
    }
    return NULL;
}

static struct wly_quota *group_at(struct wly_quotas *quotas, const char *path)
{
    for (size_t i = 0; i < quotas->groups.count; i++) {
        if (strcmp(quotas->groups.items[i]->path, path) == 0) {
            return quotas->groups.items[i];
        }
    }
    if (quotas->groups.count == MAX_GROUPS) {
        return NULL;
    }
    struct wly_quota *group = wly_allocate(1, sizeof *group);
    group->path = wly_copy_text(path);
    group->change_count = 1;
    *WLY_APPEND(&quotas->groups) = group;
    return group;
}

struct wly_quota *wly_quota_of(struct wly_quotas *quotas, uint32_t tid)
{
    char *path = quotas->mount_point ? path_of(quotas, tid) : NULL;
    struct wly_quota *group = path ? group_at(quotas, path) : NULL;
    if (group && wly_now_ns() > group->checked_ns + LIMITS_FRESH_NS) {
        group->checked_ns = wly_now_ns();
        find_sums(quotas, group);
    }
    free(path);
    /* Its group is not mounted here, or is one too many. */
    quotas->may_be_hidden |= !group && !is_in_true_root(tid) && wly_cgroup_of(tid);
    return group && group->limit_count ? group : NULL;
}

void wly_quotas_poll(struct wly_quotas *quotas)
{
    for (size_t i = 0; i < quotas->groups.count; i++) {
        struct wly_quota *group = quotas->groups.items[i];
        struct wly_throttling total = wly_quota_throttling(group, UINT64_MAX);
        bool has_grown = false;
        for (size_t n = 0; n < group->limit_count; n++) {
            struct wly_throttling before = group->limits[n].sums;
            struct wly_throttling sums = read_sums(group->limits[n].statistics);
            if (sums.ns > before.ns) {
                total.ns += sums.ns - before.ns;
                total.periods += sums.periods - before.periods;
                group->limits[n].sums = sums;
                has_grown = true;
            }
        }
        if (has_grown) {
            group->changes[group->change_count++ % KEPT_READINGS] =
                (struct reading){wly_now_ns(), total};
        }
    }
}

struct wly_throttling wly_quota_throttling(const struct wly_quota *quota, uint64_t time_ns)
{
    uint64_t at = quota->change_count - 1;
    while (at && quota->change_count - at < KEPT_READINGS &&
           quota->changes[at % KEPT_READINGS].time_ns > time_ns) {
        at--;
    }
    return quota->changes[at % KEPT_READINGS].sums;
}
