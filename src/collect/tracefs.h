/* The kernel's tracing file system. */
#ifndef WLY_COLLECT_TRACEFS_H
#define WLY_COLLECT_TRACEFS_H

/* Its root, or -1 with errno set. Where it is not mounted, a mount that is attached nowhere serves,
 * and goes when it is closed. */
int wly_tracefs_open(void);

#endif
