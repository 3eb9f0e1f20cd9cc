#include "sockets/calls.h"

#include <string.h>

#include "format/clock.h"
#include "sockets/lock.h"
#include "sockets/thread.h"

static void keep_unclaimed(struct wly_server_thread *thread, const struct wly_connection *server)
{
    /* The latest are kept, since earlier ones may be from before the request. */
    if (thread->call_count == WLY_MAX_UNCLAIMED_CALLS) {
        memmove(thread->calls, thread->calls + 1, --thread->call_count * sizeof *thread->calls);
    }
    struct wly_unclaimed_call *call = &thread->calls[thread->call_count++];
    *call = (struct wly_unclaimed_call){.call_ns = wly_now_ns()};
    memcpy(call->server, server->peer, sizeof call->server);
}

static bool is_unanswered(struct wly_request_ref ref)
{
    if (!wly_lock_unanswered(ref)) {
        return false;
    }
    wly_lock_release(&ref.connection->lock);
    return true;
}

/* An event loop may read two requests, and only then call for the first. */
static bool is_the_only_caller(const struct wly_server_thread *thread,
                               const struct wly_request *request)
{
    return !thread->is_loop || __atomic_load_n(thread->unattended, __ATOMIC_RELAXED) ==
                                   (request->unattended == thread->unattended);
}

void wly_call_begin(struct wly_connection *server)
{
    struct wly_server_thread *thread = &wly_server_thread;
    bool goes_on = server->awaits_return;
    server->awaits_return = true;
    if (goes_on && server->caller.id == thread->latest.id) {
        return;
    }
    bool is_taken = goes_on && is_unanswered(server->caller);
    struct wly_request *request = wly_lock_unanswered(thread->latest);
    bool is_known = request && is_the_only_caller(thread, request);
    server->is_multiplexed |= is_taken && is_known;
    server->caller =
        is_taken && !server->is_multiplexed ? server->caller : (struct wly_request_ref){0};
    if (is_known && !server->is_multiplexed) {
        server->caller = thread->latest;
        wly_request_stamp(request, WLY_AT_CALL, wly_now_ns(), server->peer);
        wly_request_attend(request);
        thread->holds_latest = false;
    }
    if (request) {
        wly_lock_release(&thread->latest.connection->lock);
    } else if (!thread->is_loop && !goes_on) {
        keep_unclaimed(thread, server);
    }
}

void wly_call_return(struct wly_connection *server)
{
    struct wly_server_thread *thread = &wly_server_thread;
    struct wly_unclaimed_call *call =
        thread->call_count ? &thread->calls[thread->call_count - 1] : NULL;
    server->awaits_return = false;
    struct wly_request *request = wly_lock_unanswered(server->caller);
    if (request) {
        wly_stamps_attach();
        wly_request_stamp(request, WLY_AT_RETURN, wly_now_ns(), server->peer);
        wly_thread_take_up(server->caller.connection);
        wly_lock_release(&server->caller.connection->lock);
    } else if (call && strcmp(call->server, server->peer) == 0) {
        call->return_ns = wly_now_ns();
    } else if (thread->is_loop) {
        thread->latest = (struct wly_request_ref){0}; /* what follows is for some other request */
    }
}

void wly_claim_calls(struct wly_request *request)
{
    struct wly_server_thread *thread = &wly_server_thread;
    for (uint32_t i = 0; i < thread->call_count; i++) {
        const struct wly_unclaimed_call *call = &thread->calls[i];
        if (call->call_ns > request->read_ns && call->return_ns) {
            wly_stamp(WLY_AT_CALL, WLY_UNDOUBTED, call->call_ns, request->id,
                      (uintptr_t)call->server, 0);
            wly_stamp(WLY_AT_RETURN, WLY_UNDOUBTED, call->return_ns, request->id,
                      (uintptr_t)call->server, 0);
        }
    }
    thread->call_count = 0;
}
