/* What on this host will spoil a measurement. */
#ifndef WLY_COLLECT_HOST_CHECK_H
#define WLY_COLLECT_HOST_CHECK_H

#include <stdbool.h>

#define WLY_HOST_CHECKS 7

struct wly_host_check {
    const char *name;
    bool is_good;
    char *finding; /* with the remedy, if it is not good; the caller frees it */
};

/* `sysfs` is where /sys is mounted. */
void wly_check_host(const char *sysfs, struct wly_host_check checks[WLY_HOST_CHECKS]);

#endif
