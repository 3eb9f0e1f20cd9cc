#include "sockets/thread.h"

#include <stdalign.h>

#include "format/clock.h"
#include "sockets/lock.h"

/* Threads past this share a count, which can only keep a call from being given to a request. */
#define COUNTS 256U
#define TURN_BITS 40

__thread struct wly_server_thread wly_server_thread;

/* Not in the threads, since a request may outlive the one that read it. */
static struct {
    alignas(64) uint32_t count;
} unattended[COUNTS];
static uint64_t threads;

static void number_thread(struct wly_server_thread *thread)
{
    uint64_t number = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
    thread->turn = number << TURN_BITS;
    thread->unattended = &unattended[number % COUNTS].count;
}

struct wly_request *wly_lock_unanswered(struct wly_request_ref ref)
{
    if (!ref.connection) {
        return NULL;
    }
    struct wly_request *request = &ref.connection->request;
    wly_lock_take(&ref.connection->lock);
    if (request->id == ref.id && !request->is_answered) {
        return request;
    }
    wly_lock_release(&ref.connection->lock);
    return NULL;
}

void wly_request_stamp(struct wly_request *request, enum wly_socket_stage stage, uint64_t time_ns,
                       const char *text)
{
    request->stamped_ns = time_ns > request->stamped_ns ? time_ns : request->stamped_ns;
    request->is_at_reply = stage == WLY_AT_REPLY;
    wly_stamp(stage, stage >= WLY_AT_WRITE ? wly_final_doubt(request) : request->doubt,
              request->stamped_ns, request->id, text ? (uintptr_t)text : request->bytes,
              text ? request->bytes : request->reply_bytes);
}

void wly_thread_turn_to(const struct wly_connection *connection)
{
    struct wly_server_thread *thread = &wly_server_thread;
    if (!thread->unattended) {
        number_thread(thread);
    }
    if (connection && connection == thread->turned_to) {
        return;
    }
    thread->turned_to = connection;
    thread->turn++;
    struct wly_request *request = thread->holds_latest ? wly_lock_unanswered(thread->latest) : NULL;
    thread->holds_latest = false;
    if (request) {
        wly_request_stamp(request, WLY_AT_HANDLED, wly_now_ns(), NULL);
        wly_lock_release(&thread->latest.connection->lock);
    }
}

void wly_thread_take_up(struct wly_connection *connection)
{
    struct wly_server_thread *thread = &wly_server_thread;
    struct wly_request *request = &connection->request;
    thread->latest = (struct wly_request_ref){connection, request->id};
    thread->turned_to = connection;
    thread->holds_latest = thread->serves = true;
    thread->call_count = 0;
    if (thread->is_loop && !request->unattended) {
        request->unattended = thread->unattended;
        __atomic_fetch_add(request->unattended, 1, __ATOMIC_RELAXED);
    }
}

void wly_request_attend(struct wly_request *request)
{
    if (request->unattended) {
        __atomic_fetch_sub(request->unattended, 1, __ATOMIC_RELAXED);
        request->unattended = NULL;
    }
}

/* The parent's open requests stay in the count that its thread had. */
void wly_thread_forget_parent(void)
{
    wly_server_thread = (struct wly_server_thread){.is_inside = wly_server_thread.is_inside};
}
