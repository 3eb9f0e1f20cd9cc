/* The events of `record --sockets`, as its library writes them and readers know them.
 * docs/sockets.md says what each stands for. */
#ifndef WLY_FORMAT_SOCKETS_H
#define WLY_FORMAT_SOCKETS_H

#include <stdbool.h>
#include <string.h>

#include <whylate/event.h>

#define WLY_SOCKETS_LIBRARY "libwhylate-sockets.so"

/* A variable with "DEVICE:INODE" of whylate's standard error. The library writes to no other file:
 * a server may have a client's connection as its descriptor 2. */
#define WLY_SOCKETS_STDERR "WHYLATE_STDERR"

#define WLY_SOCKET_SPACE "whylate.socket"

/* Its time is the kernel's, and says nothing of the thread that stamps it afterwards. */
#define WLY_SOCKET_ARRIVE "arrive"

/* An end, unless it comes again. No stage of this space is a retry when it does. */
#define WLY_SOCKET_REPLY "reply"

/* A drop, where the client left and it is unknown whether a reply was due. */
#define WLY_SOCKET_MAYBE_ABANDONED "maybe_abandoned"

/* A stage with a field of such a name raises that doubt on its journey. */
#define WLY_SOCKET_PIPELINED "pipelined"
#define WLY_SOCKET_PUSHED "pushed"
#define WLY_SOCKET_SEVERAL "several" /* raises framing_unknown */

/* Notes around an event loop's wait. At all other times the loop may be keeping requests unread. */
#define WLY_SOCKET_LOOP_WAITS "whylate.loop.wait"
#define WLY_SOCKET_LOOP_WAKES "whylate.loop.wake"

/* Properties: a process has listened; and how some of its traffic passed the library by. */
#define WLY_SOCKETS_LISTENED "sockets_listened"
#define WLY_SOCKETS_UNSEEN "sockets_unseen"

static inline bool wly_is_socket_event(const struct whylate_event *event)
{
    return strcmp(event->space, WLY_SOCKET_SPACE) == 0;
}

static inline bool wly_is_socket_arrival(const struct whylate_event *event)
{
    return event->place == WHYLATE_PLACE_FIRST && wly_is_socket_event(event) &&
           strcmp(event->name, WLY_SOCKET_ARRIVE) == 0;
}

#endif
