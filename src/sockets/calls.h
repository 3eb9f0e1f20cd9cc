/* Calls to other servers, as stages of the requests that they are made for.
 *
 * A call is given to a request only if no other could have made it. Otherwise it has no stages, and
 * its time is in the hop around it.
 *
 * All of these are for use between wly_enter() and wly_leave(). */
#ifndef WLY_SOCKETS_CALLS_H
#define WLY_SOCKETS_CALLS_H

#include "sockets/connection.h"

/* With `server` locked: before a connect or a write to it, and after a read from it. */
void wly_call_begin(struct wly_connection *server);
void wly_call_return(struct wly_connection *server);

/* The thread answers a request that it has not read, so the calls that it made since that was read
 * were on the request's way. With the request's connection locked. */
void wly_claim_calls(struct wly_request *request);

#endif
