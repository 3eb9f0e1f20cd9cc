#include "collect/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"

/* The calls of the mount API, which older C libraries lack. */
enum {
    SYS_FSOPEN = 430,
    SYS_FSCONFIG,
    SYS_FSMOUNT,
    FSCONFIG_CREATE = 6,
    CLOSE_ON_EXEC = 1
};

int wly_tracefs_open(void)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < WLY_COUNT_OF(places); i++) {
        int root = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (root >= 0 && faccessat(root, "events", F_OK, AT_EACCESS) == 0) {
            return root;
        }
        if (root >= 0) {
            close(root);
        }
    }
    int context = (int)syscall(SYS_FSOPEN, "tracefs", CLOSE_ON_EXEC);
    if (context < 0) {
        return -1;
    }
    syscall(SYS_FSCONFIG, context, FSCONFIG_CREATE, NULL, NULL, 0);
    int root = (int)syscall(SYS_FSMOUNT, context, CLOSE_ON_EXEC, 0);
    int error = errno;
    close(context);
    errno = error;
    return root;
}
