#include "sockets/requests.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/clock.h"
#include "sockets/arrival.h"
#include "sockets/calls.h"
#include "sockets/next.h"
#include "sockets/pointers.h"
#include "sockets/thread.h"

/* A client may ask for TLS in its first few requests, as with STARTTLS. */
#define REQUESTS_BEFORE_TLS 4U

/* Reads that follow each other sooner, as those of a head and its body do, are one stage. */
#define LEAST_TIME_BETWEEN_READS_NS 100000U

/* A client that stops after less than a packet may have been done; and so may a server that writes
 * less than a TLS record or a usual buffer holds. */
#define PACKET_BYTES 1200U
#define BULK_BYTES 16384U

/* Pauses that make a doubt: within a request; within a reply while its thread turned to other
 * things; and within a reply in any case. */
#define REQUEST_PAUSE_NS WLY_NS_PER_MS
#define AWAY_NS WLY_NS_PER_MS
#define REPLY_PAUSE_NS WLY_NS_PER_SECOND

#define SLOW_WRITE_NS 50000U

#define SHARED_ANSWERS 512U

uint32_t wly_forks;

/* Shared with forked children: the ids of requests that were read before a fork and answered after
 * it, lest the other process take its next read for more of the same. */
static uint64_t *answered_ids;

void wly_requests_prepare_fork(void)
{
    if (!answered_ids && wly_stamps_have_started()) {
        int saved_errno = errno;
        void *page = mmap(NULL, SHARED_ANSWERS * sizeof *answered_ids, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        answered_ids = page == MAP_FAILED ? NULL : page;
        errno = saved_errno;
    }
}

static uint64_t *shared_answer(const struct wly_request *request)
{
    return request->forks != wly_forks && answered_ids ? &answered_ids[request->id % SHARED_ANSWERS]
                                                       : NULL;
}

static void learn_of_answer(struct wly_request *request)
{
    const uint64_t *answer = shared_answer(request);
    if (answer && __atomic_load_n(answer, __ATOMIC_RELAXED) == request->id) {
        wly_request_attend(request);
        request->is_answered = true;
    }
}

static uint64_t queued_bytes(int descriptor, unsigned long queue)
{
    int bytes = 0;
    return ioctl(descriptor, queue, &bytes) == 0 ? (uint64_t)bytes : 0;
}

static void doubt(struct wly_request *request, enum wly_socket_doubt sort)
{
    request->doubt = request->doubt ? request->doubt : sort;
}

static size_t seen_bytes(const struct wly_received *received)
{
    size_t room = received->buffers ? received->buffers->iov_len : 0;
    return room < received->bytes ? room : received->bytes;
}

static bool is_between_requests(const struct wly_connection *connection)
{
    return !connection->request.id || connection->request.is_answered;
}

/* Those that are not of a TLS handshake or alert. */
static size_t bytes_of_requests(struct wly_connection *connection,
                                const struct wly_received *received)
{
    struct wly_tls *tls = &connection->tls;
    if (!tls->phase && is_between_requests(connection) &&
        connection->requests < REQUESTS_BEFORE_TLS && received->buffers &&
        wly_tls_is_hello(received->buffers->iov_base, seen_bytes(received))) {
        tls->phase = WLY_TLS_HELLO;
        connection->request.id = 0; /* the server's hello is not more of the last reply */
    }
    if (!tls->phase || !received->buffers) {
        return received->bytes;
    }
    size_t bytes = 0;
    for (size_t i = 0, left = received->bytes; left && i < received->buffer_count; i++) {
        size_t count = received->buffers[i].iov_len < left ? received->buffers[i].iov_len : left;
        bytes += tls->phase ? wly_tls_take(tls, received->buffers[i].iov_base, count) : count;
        left -= count;
    }
    connection->is_multiplexed |= wly_tls_may_be_http2(tls);
    return bytes;
}

static void take_frame(struct wly_connection *connection, const struct wly_received *received)
{
    struct wly_framing *frame = &connection->request.frame;
    if (connection->tls.phase) {
        return;
    }
    if (!received->buffers) {
        wly_framing_take(frame, NULL, received->bytes);
        return;
    }
    for (size_t i = 0, left = received->bytes; left && i < received->buffer_count; i++) {
        size_t count = received->buffers[i].iov_len < left ? received->buffers[i].iov_len : left;
        wly_framing_take(frame, received->buffers[i].iov_base, count);
        left -= count;
    }
}

static bool is_one_request(const struct wly_framing *frame)
{
    return frame->extent == WLY_EXTENT_WHOLE || frame->extent == WLY_EXTENT_PART;
}

static void begin_request(struct wly_connection *connection, const struct wly_received *received,
                          uint64_t bytes, uint64_t arrival_ns, uint64_t now_ns, bool was_unfinished)
{
    struct wly_request *request = &connection->request;
    bool overlaps =
        request->id && (request->is_cut || (arrival_ns && arrival_ns < request->write_began_ns));
    if (request->id && request->is_cut) {
        /* The rest of its reply will pass for the next one's. */
        request->doubt = WLY_MAY_BE_PIPELINED;
        wly_request_stamp(request, WLY_AT_REPLY, now_ns, NULL);
    }
    /* The read began with the rest of the last request, whose last reply may be yet to come. */
    bool shares_a_read =
        request->id && was_unfinished && request->frame.extent == WLY_EXTENT_SEVERAL;
    bool may_be_its_rest = request->id && request->may_have_only_tickets;
    connection->requests++;
    *request = (struct wly_request){.id = wly_new_request_id(), .bytes = bytes, .forks = wly_forks};
    take_frame(connection, received);
    connection->is_multiplexed |= overlaps || request->frame.extent == WLY_EXTENT_MULTIPLEXED;
    if (connection->is_multiplexed || shares_a_read || may_be_its_rest ||
        request->frame.extent == WLY_EXTENT_SEVERAL) {
        doubt(request, WLY_MAY_BE_PIPELINED);
    }
    if (arrival_ns) {
        wly_stamp(WLY_AT_ARRIVE, WLY_UNDOUBTED, arrival_ns, request->id, 0, 0);
    }
    wly_request_stamp(request, arrival_ns ? WLY_AT_READ : WLY_AT_FIRST_READ, now_ns,
                      connection->peer);
}

/* More has come before any reply: the rest of the request, or the next one. */
static void weigh_piece(struct wly_connection *connection, uint64_t bytes, uint64_t arrival_ns,
                        bool is_within_record)
{
    struct wly_request *request = &connection->request;
    const struct wly_framing *frame = &request->frame;
    if (frame->extent == WLY_EXTENT_SEVERAL || frame->extent == WLY_EXTENT_MULTIPLEXED) {
        connection->is_multiplexed = true;
    } else if (frame->extent == WLY_EXTENT_UNKNOWN && !is_within_record &&
               request->piece_bytes < PACKET_BYTES && arrival_ns > request->read_ns) {
        request->came_in_pieces = true;
        if (arrival_ns > request->read_ns + REQUEST_PAUSE_NS) {
            doubt(request, WLY_MAY_BE_PIPELINED);
        }
    }
    if (connection->is_multiplexed) {
        doubt(request, WLY_MAY_BE_PIPELINED);
    }
    request->bytes += bytes;
}

/* Without times of arrival, only this tells a server that pauses between two reads from a client
 * that does. A read that left room has emptied the socket. */
static void count_waiting(struct wly_request *request, int descriptor,
                          const struct wly_received *received)
{
    if (request->waiting_bytes > received->bytes) {
        request->waiting_bytes -= received->bytes;
        return;
    }
    bool matters = request->frame.extent == WLY_EXTENT_UNKNOWN &&
                   request->piece_bytes < PACKET_BYTES &&
                   (!received->buffers || received->bytes >= received->buffers->iov_len);
    request->waiting_bytes = matters ? queued_bytes(descriptor, SIOCINQ) : 0;
}

static void begin_answer(struct wly_connection *connection, int descriptor, uint64_t now_ns)
{
    struct wly_request *request = &connection->request;
    struct wly_server_thread *thread = &wly_server_thread;
    /* Without times of arrival, this is the moment to see that the client has not waited. */
    if (!connection->has_arrivals && !connection->is_multiplexed && !connection->tls.phase &&
        request->frame.extent != WLY_EXTENT_PART && queued_bytes(descriptor, SIOCINQ)) {
        connection->is_multiplexed = true;
        doubt(request, WLY_MAY_BE_PIPELINED);
    }
    uint64_t *answer = shared_answer(request);
    if (answer) {
        __atomic_store_n(answer, request->id, __ATOMIC_RELAXED);
    }
    wly_claim_calls(request);
    if (thread->holds_latest) {
        thread->holds_latest = false;
        wly_request_stamp(request, WLY_AT_HANDLED, now_ns, NULL);
    }
    wly_request_attend(request);
    request->is_answered = true;
}

static void take_short_request(struct wly_connection *connection)
{
    struct wly_short_records *shorts = &connection->shorts;
    begin_request(connection, &(struct wly_received){0}, WLY_TLS_SHORT_BYTES, shorts->arrival_ns,
                  shorts->read_ns, false);
    __atomic_store_n(&connection->has_read_end, false, __ATOMIC_RELAXED);
    shorts->read_ns = 0;
}

/* The server's short record, if one is held, was a reply; and the client's before it a request. */
static void take_short_reply(struct wly_connection *connection)
{
    struct wly_short_records *shorts = &connection->shorts;
    struct wly_request *request = &connection->request;
    if (!shorts->write_ns) {
        return;
    }
    if (shorts->read_ns && shorts->read_ns < shorts->write_ns) {
        take_short_request(connection);
        wly_request_stamp(request, WLY_AT_HANDLED, shorts->write_ns, NULL);
    }
    request->is_answered = shorts->were_replies = true;
    request->reply_bytes += WLY_TLS_SHORT_BYTES;
    wly_request_stamp(request, WLY_AT_REPLY, shorts->write_ns, NULL);
    connection->was_shut_first = false;
    shorts->write_ns = 0;
}

/* Called for each of the client's records that is not of the handshake. */
static void weigh_short_records(struct wly_connection *connection, bool is_short,
                                uint64_t arrival_ns, uint64_t now_ns)
{
    struct wly_short_records *shorts = &connection->shorts;
    if (!is_short || (shorts->read_ns && shorts->read_ns < shorts->write_ns)) {
        take_short_reply(connection);
    }
    shorts->read_ns =
        is_short && (is_between_requests(connection) || shorts->write_ns) ? now_ns : 0;
    shorts->arrival_ns = arrival_ns;
}

void wly_request_read(struct wly_connection *connection, int descriptor,
                      const struct wly_received *received)
{
    struct wly_request *request = &connection->request;
    bool is_within_record = connection->tls.left_bytes && connection->tls.is_in_data;
    learn_of_answer(request);
    uint64_t bytes = bytes_of_requests(connection, received);
    uint64_t now_ns = wly_now_ns();
    uint64_t arrival_ns = received->realtime_ns ? wly_arrival_ns(received->realtime_ns, now_ns) : 0;
    if (connection->tls.phase && (bytes || connection->tls.has_short_record)) {
        weigh_short_records(connection, !bytes, arrival_ns, now_ns);
        connection->tls.has_short_record = false;
    }
    __atomic_store_n(&connection->has_read_end, !bytes, __ATOMIC_RELAXED);
    if (!bytes) {
        return;
    }
    bool was_unfinished = request->frame.extent == WLY_EXTENT_PART;
    if (request->id) {
        take_frame(connection, received);
    }
    if (request->id && request->is_answered && is_one_request(&request->frame)) {
        /* After "100 Continue", or a refusal that did not wait for the body; or an empty line. */
        request->bytes += bytes;
        return;
    }
    if (!request->id || request->is_answered) {
        begin_request(connection, received, bytes, arrival_ns, now_ns, was_unfinished);
    } else {
        const struct wly_server_thread *thread = &wly_server_thread;
        bool is_held = thread->holds_latest && thread->latest.id == request->id;
        bool is_soon = is_held && now_ns < request->read_ns + LEAST_TIME_BETWEEN_READS_NS;
        enum wly_socket_doubt before = request->doubt;
        weigh_piece(connection, bytes,
                    arrival_ns || is_soon || bytes <= request->waiting_bytes ? arrival_ns : now_ns,
                    is_within_record);
        if (!is_soon || request->doubt != before) {
            wly_request_stamp(request, WLY_AT_READ, now_ns, connection->peer);
        }
    }
    request->read_ns = now_ns;
    request->piece_bytes = is_within_record ? request->piece_bytes + bytes : bytes;
    if (!arrival_ns) {
        count_waiting(request, descriptor, received);
    }
    wly_thread_take_up(connection);
    if (request->frame.wants_no_reply && request->frame.extent == WLY_EXTENT_WHOLE) {
        wly_request_attend(request);
        request->is_answered = request->has_ended_unanswered = true;
        wly_request_stamp(request, WLY_AT_REPLY, now_ns, NULL);
    }
}

/* A subscriber's news and the late half of a reply look the same. */
static void weigh_pause(struct wly_request *request, uint64_t now_ns)
{
    if (request->came_in_pieces) {
        doubt(request, WLY_MAY_BE_PIPELINED);
    }
    if (request->may_pause && !request->frame.has_no_pushes && now_ns > request->write_ended_ns) {
        uint64_t pause_ns = now_ns - request->write_ended_ns;
        request->paused_ns += pause_ns;
        request->away_ns += request->writers_turn != wly_server_thread.turn ? pause_ns : 0;
        if (request->away_ns > AWAY_NS || request->paused_ns > REPLY_PAUSE_NS) {
            doubt(request, WLY_MAY_BE_PUSHED);
        }
    }
}

/* The thread has only just read the request, and nothing can have told it that the client left. */
static bool is_unaware(const struct wly_connection *connection)
{
    const struct wly_server_thread *thread = &wly_server_thread;
    return thread->holds_latest && thread->latest.id == connection->request.id &&
           !thread->has_heard_of_hang_up &&
           !__atomic_load_n(&connection->has_read_end, __ATOMIC_RELAXED);
}

/* What a server says as it closes an idle connection is not more of its last reply, and neither are
 * session tickets. */
static bool is_of_the_reply(struct wly_connection *connection, struct wly_sent sent,
                            const struct wly_writing *begun)
{
    struct wly_request *request = &connection->request;
    bool may_time_out = request->frame.has_no_pushes && request->reply_bytes && !request->is_cut;
    request->may_have_only_tickets &= sent.first != NULL;
    if (!sent.first || !(connection->tls.phase || may_time_out) ||
        (sent.is_refused && !(wly_is_readable(sent.first, sizeof *sent.first) &&
                              wly_is_readable(sent.first->iov_base, sent.first->iov_len)))) {
        return true;
    }
    size_t bytes =
        sent.is_refused || sent.first->iov_len < sent.bytes ? sent.first->iov_len : sent.bytes;
    if (!connection->tls.phase) {
        return !wly_is_http_timeout(sent.first->iov_base, bytes);
    }
    enum wly_tls_writing writing =
        wly_tls_take_written(&connection->tls, sent.first->iov_base, bytes);
    bool may_be_short_reply = writing == WLY_TLS_SHORT && begun->is_first && sent.bytes &&
                              !__atomic_load_n(&connection->has_read_end, __ATOMIC_RELAXED);
    if (may_be_short_reply && connection->shorts.were_replies) {
        return true;
    }
    if (writing == WLY_TLS_ALERTS || writing == WLY_TLS_SHORT) {
        connection->was_shut_first |= begun->was_unaware;
        connection->shorts.write_ns = may_be_short_reply ? begun->began_ns : 0;
        return false;
    }
    connection->was_shut_first &= !connection->shorts.write_ns;
    connection->shorts.write_ns = 0; /* it was the first part of this reply */
    if (wly_tls_may_be_http2(&connection->tls)) {
        connection->is_multiplexed = true;
        doubt(request, WLY_MAY_BE_PIPELINED);
    }
    /* Bytes in further buffers are not looked at. */
    request->may_have_only_tickets = writing == WLY_TLS_TICKETS_OR_REPLY && bytes >= sent.bytes;
    if (writing == WLY_TLS_TICKETS && bytes == sent.bytes) {
        request->reply_bytes = 0;
        request->is_answered = false;
        wly_thread_take_up(connection);
        return false;
    }
    return true;
}

static struct wly_writing begin_writing(struct wly_connection *connection, int descriptor,
                                        uint64_t now_ns)
{
    struct wly_request *request = &connection->request;
    if (!request->id) {
        return (struct wly_writing){0};
    }
    bool is_first = !request->is_answered;
    bool was_unaware = is_first && is_unaware(connection);
    if (is_first) {
        begin_answer(connection, descriptor, now_ns);
    } else if (request->reply_bytes && !request->is_cut) {
        weigh_pause(request, now_ns);
    }
    request->write_began_ns = now_ns;
    return (struct wly_writing){request->id,
                                request->bytes,
                                request->reply_bytes,
                                now_ns,
                                wly_final_doubt(request),
                                is_first,
                                was_unaware,
                                false};
}

struct wly_writing wly_reply_begin(struct wly_connection *connection, int descriptor)
{
    struct wly_short_records *shorts = &connection->shorts;
    uint64_t now_ns = wly_now_ns();
    /* Some servers send two alerts in a row, but none reads between them. */
    if (__atomic_load_n(&connection->has_read_end, __ATOMIC_RELAXED)) {
        take_short_reply(connection);
    }
    /* A client that has left sent an alert, and this is more of the last reply. */
    if (shorts->read_ns && !shorts->write_ns &&
        (connection->request.is_cut || wly_has_client_left(descriptor))) {
        shorts->read_ns = 0;
    }
    return shorts->read_ns ? (struct wly_writing){.began_ns = now_ns, .follows_short_read = true}
                           : begin_writing(connection, descriptor, now_ns);
}

/* Whether a write shows that the client's short record was a request. */
static bool answers_short_read(struct wly_connection *connection, struct wly_sent sent,
                               uint64_t began_ns)
{
    struct wly_short_records *shorts = &connection->shorts;
    enum wly_tls_writing writing =
        sent.first ? wly_tls_take_written(&connection->tls, sent.first->iov_base,
                                          sent.first->iov_len < sent.bytes ? sent.first->iov_len
                                                                           : sent.bytes)
                   : WLY_TLS_REPLY;
    if (writing == WLY_TLS_SHORT) {
        shorts->write_ns = began_ns;
        __atomic_store_n(&connection->has_read_end, false, __ATOMIC_RELAXED);
    }
    return writing == WLY_TLS_REPLY;
}

/* A small write hands its bytes over at once. If it returns late, that is mostly because the client
 * which it woke has taken the CPU, and has its reply. */
static uint64_t handed_over_ns(int descriptor, const struct wly_writing *writing,
                               struct wly_sent sent, uint64_t now_ns)
{
    bool may_have_waited = sent.is_of_a_file || sent.bytes >= BULK_BYTES ||
                           (now_ns > writing->began_ns + SLOW_WRITE_NS &&
                            queued_bytes(descriptor, SIOCOUTQ) > sent.bytes + BULK_BYTES);
    return may_have_waited ? now_ns : writing->began_ns;
}

void wly_reply_end(struct wly_connection *connection, int descriptor,
                   const struct wly_writing *writing, struct wly_sent sent)
{
    struct wly_writing answer;
    if (writing->follows_short_read) {
        if (!connection || !connection->shorts.read_ns || !sent.bytes ||
            !answers_short_read(connection, sent, writing->began_ns)) {
            return;
        }
        take_short_request(connection);
        wly_thread_take_up(connection);
        answer = begin_writing(connection, descriptor, writing->began_ns);
        writing = &answer;
    }
    struct wly_request *request =
        connection && connection->request.id == writing->id ? &connection->request : NULL;
    uint64_t now_ns = wly_now_ns();
    if (!request) {
        if (sent.bytes) {
            wly_stamp(WLY_AT_REPLY, writing->doubt,
                      handed_over_ns(descriptor, writing, sent, now_ns), writing->id,
                      writing->request_bytes, writing->reply_bytes + sent.bytes);
        } else if (!connection) {
            wly_stamp(WLY_AT_CLOSE, writing->doubt, now_ns, writing->id, writing->request_bytes,
                      writing->reply_bytes);
        }
        return;
    }
    if ((sent.bytes || sent.is_refused) && !is_of_the_reply(connection, sent, writing)) {
        request->is_answered &= !writing->is_first;
        return;
    }
    request->was_refused |= sent.is_refused;
    request->reply_bytes += sent.bytes;
    if (sent.bytes || (sent.is_cut && !request->is_cut)) {
        request->is_cut = sent.is_cut;
        request->may_pause =
            !sent.is_cut && sent.bytes < BULK_BYTES && !request->may_have_only_tickets;
        request->write_ended_ns = now_ns;
        request->writers_turn = wly_server_thread.turn;
        wly_request_stamp(request, sent.is_cut ? WLY_AT_WRITE : WLY_AT_REPLY,
                          handed_over_ns(descriptor, writing, sent, now_ns), NULL);
    }
}

/* A bare call, since poll() is a cancellation point. */
bool wly_has_client_left(int descriptor)
{
    struct pollfd end = {descriptor, POLLRDHUP, 0};
    WLY_NEXT(syscall)(SYS_ppoll, &end, 1L, &(struct timespec){0}, NULL, 0L);
    return end.revents & POLLRDHUP;
}

/* A client of a one-way protocol leaves without a reply too. So a request is known to be abandoned
 * only if its protocol has a reply, or the server was writing one. A server that closes at a
 * request without having learnt that the client left was not going to answer it: that was a
 * goodbye. */
static enum wly_socket_stage ending_of(const struct wly_connection *connection, int descriptor)
{
    const struct wly_request *request = &connection->request;
    bool has_read_end = __atomic_load_n(&connection->has_read_end, __ATOMIC_RELAXED);
    bool has_left =
        request->was_refused || (has_read_end && (connection->tls.phase || descriptor < 0));
    if (request->frame.wants_no_reply || connection->was_shut_first ||
        !(has_left || wly_has_client_left(descriptor))) {
        return WLY_AT_CLOSE;
    }
    if (request->is_cut || request->frame.has_no_pushes) {
        return WLY_AT_ABANDONED;
    }
    if (request->reply_bytes || request->may_have_only_tickets) {
        return WLY_AT_MAYBE_ABANDONED; /* what was refused may have been a push */
    }
    if (request->was_refused || is_one_request(&request->frame) ||
        request->frame.ignores_empty_lines) {
        return WLY_AT_ABANDONED;
    }
    return is_unaware(connection) ? WLY_AT_CLOSE : WLY_AT_MAYBE_ABANDONED;
}

/* After a fork, the other process may be the one to answer. A write that is under way will give the
 * request its end. */
void wly_request_close(struct wly_connection *connection, int descriptor)
{
    struct wly_request *request = &connection->request;
    /* After both sides' alerts, it would have had no reason to read on. */
    if (connection->shorts.were_replies &&
        __atomic_load_n(&connection->has_read_end, __ATOMIC_RELAXED)) {
        take_short_reply(connection);
    }
    bool may_lack_reply = !request->reply_bytes || request->is_cut || request->was_refused ||
                          request->may_have_only_tickets;
    if (request->id && may_lack_reply && request->forks == wly_forks &&
        !connection->is_being_written && !request->has_ended_unanswered) {
        enum wly_socket_stage ending = ending_of(connection, descriptor);
        /* Whether its short record was an alert or a reply, the server was done then. */
        uint64_t now_ns = ending == WLY_AT_CLOSE && connection->shorts.write_ns
                              ? connection->shorts.write_ns
                              : wly_now_ns();
        if (ending != WLY_AT_CLOSE && request->is_at_reply) {
            /* A drop straight after an end would be that of another branch. */
            wly_request_stamp(request, WLY_AT_WRITE, now_ns, NULL);
        }
        if (ending != WLY_AT_CLOSE || !request->reply_bytes || request->is_cut) {
            wly_request_stamp(request, ending, now_ns, NULL);
        }
    }
    wly_request_attend(request);
}
