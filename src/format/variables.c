#include "format/variables.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/directory.h"

/* With only these, a process can make no file that its user could not make. */
#define REAL_TIME_CAPABILITIES                                                           \
    (1U << CAP_SYS_NICE | 1U << CAP_IPC_LOCK | 1U << CAP_NET_RAW | 1U << CAP_NET_ADMIN | \
     1U << CAP_NET_BIND_SERVICE)

static bool has_only_real_time_privileges(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{0}};
    return getauxval(AT_UID) == getauxval(AT_EUID) && getauxval(AT_GID) == getauxval(AT_EGID) &&
           syscall(SYS_capget, &header, sets) == 0 &&
           !(sets[0].permitted & ~REAL_TIME_CAPABILITIES) && !sets[1].permitted;
}

static bool has_line(int file, const char *line, size_t length)
{
    size_t matched = 0; /* of the current line; SIZE_MAX once it differs */
    char bytes[512];
    for (ssize_t count; (count = read(file, bytes, sizeof bytes)) > 0;) {
        for (ssize_t i = 0; i < count; i++) {
            if (bytes[i] != '\n' && bytes[i] != '\r') {
                matched = matched < length && line[matched] == bytes[i] ? matched + 1 : SIZE_MAX;
            } else if (matched == length) {
                return true;
            } else {
                matched = 0;
            }
        }
    }
    return matched == length;
}

static bool is_listed(void)
{
    char program[WLY_PATH_BYTES];
    ssize_t length = readlink("/proc/self/exe", program, sizeof program);
    int file = length > 0 && length < (ssize_t)sizeof program
                   ? wly_open_file(AT_FDCWD, WLY_RECORDABLE_LIST, O_RDONLY)
                   : -1;
    if (file < 0) {
        return false;
    }
    struct stat status;
    bool is_there = fstat(file, &status) == 0 && status.st_uid == 0 &&
                    !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
                    has_line(file, program, (size_t)length);
    close(file);
    return is_there;
}

enum wly_trust wly_trust_in_variables(void)
{
    static int settled = -1;
    int trust = __atomic_load_n(&settled, __ATOMIC_RELAXED);
    if (trust < 0) {
        trust = !getauxval(AT_SECURE)              ? WLY_TRUSTED
                : !has_only_real_time_privileges() ? WLY_PRIVILEGED
                : is_listed()                      ? WLY_TRUSTED
                                                   : WLY_UNLISTED;
        __atomic_store_n(&settled, trust, __ATOMIC_RELAXED);
    }
    return (enum wly_trust)trust;
}

const char *wly_variable(const char *name)
{
    return wly_trust_in_variables() == WLY_TRUSTED ? getenv(name) : NULL;
}
