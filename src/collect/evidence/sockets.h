/* Says which connection a socket is, from the tables in /proc/PID/net. */
#ifndef WLY_COLLECT_EVIDENCE_SOCKETS_H
#define WLY_COLLECT_EVIDENCE_SOCKETS_H

#include "base/map.h"

/* All zero to begin with. */
struct wly_sockets {
    struct wly_map names; /* by inode */
    uint64_t next_search_ns;
};

/* `link` is what /proc/PID/fd shows. Returns its inode if it is a socket, or else 0. */
uint64_t wly_socket_of_link(const char *link);

/* "socket:[4711]" gives such as "tcp 10.0.0.2:5432", the peer;
 * anything else is given back. The caller frees it. */
char *wly_name_file(struct wly_sockets *sockets, uint32_t pid, const char *link);
void wly_sockets_free(struct wly_sockets *sockets);

#endif
