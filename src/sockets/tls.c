#include "sockets/tls.h"

enum content {
    CHANGE_CIPHER = 20,
    ALERT,
    HANDSHAKE,
    DATA,
    HEARTBEAT
};

#define MAJOR_VERSION 3
#define CLIENT_HELLO 1
#define PROTOCOLS 16U /* the extension ALPN */
#define PRE_SHARED_KEY 41U
#define HTTP1_NAME 0x2F312E31U /* "/1.1" */
#define HTTP2_NAME 0x026832U   /* "h2", after its length */
#define LONGEST_RECORD_BYTES (16384U + 2048U)

/* Of version 1.3, with the inner type and the tag. A client sends a certificate and its proof at
 * most, before Finished. */
#define ALERT_BYTES (WLY_TLS_SHORT_BYTES - WLY_TLS_HEAD_BYTES)
#define FINISHED_SHA256_BYTES 53U
#define FINISHED_SHA384_BYTES 69U
#define MOST_FINISHING_RECORDS 3U

/* After a change of cipher, version 1.2 sends Finished, and 1.3 may send a second, longer hello. */
#define LONGEST_FINISHED_1_2_BYTES 96U

/* What the ciphers add that HTTP/2 allows. In version 1.2, Finished tells which it is. */
#define OVERHEAD_1_3_BYTES 17U
#define MOST_OVERHEAD_BYTES 24U
#define FINISHED_1_2_TEXT_BYTES 16U

/* Each side of HTTP/2 begins with settings and perhaps a window, the client after a preface, and
 * acknowledges the other's settings with an empty frame. */
#define PREFACE_BYTES 24U
#define EMPTY_FRAME_BYTES 9U
#define SETTING_BYTES 6U
#define WINDOW_FRAME_BYTES 13U
#define MOST_SETTINGS 8U
#define OPENING_RECORDS 4U
#define SHORTEST_HTTP1_BYTES (sizeof "GET / HTTP/1.1\r\nHost: a\r\n\r\n" - 1)

#define LONGEST_TICKET_BYTES 2048U /* it may hold the client's certificate */

static uint32_t length_in(const uint8_t *head)
{
    return (uint32_t)head[3] << 8 | head[4];
}

static bool is_a_head(const uint8_t *head)
{
    return head[0] >= CHANGE_CIPHER && head[0] <= HEARTBEAT && head[1] == MAJOR_VERSION &&
           head[2] <= 4 && length_in(head) <= LONGEST_RECORD_BYTES;
}

bool wly_tls_is_hello(const uint8_t *bytes, size_t count)
{
    return count >= WLY_TLS_HEAD_BYTES && bytes[0] == HANDSHAKE && is_a_head(bytes) &&
           length_in(bytes) > LONGEST_FINISHED_1_2_BYTES / 2 &&
           (count == WLY_TLS_HEAD_BYTES || bytes[WLY_TLS_HEAD_BYTES] == CLIENT_HELLO);
}

static bool is_alert(const struct wly_tls *tls, const uint8_t *head)
{
    return head[0] == ALERT ||
           (tls->phase == WLY_TLS_OPEN_1_3 && head[0] == DATA && length_in(head) == ALERT_BYTES);
}

/* The lengths in a hello, each of what follows it. The last comes again for each extension. */
enum hello_field {
    SESSION,
    CIPHERS,
    COMPRESSIONS,
    EXTENSIONS,
    EXTENSION,
    HELLO_END
};

static void take_hello_byte(struct wly_tls *tls, uint8_t byte)
{
    /* The first comes after the type, the length, the version and 32 random bytes. An extension's
     * comes after its type. */
    static const uint8_t bytes_of[] = {4 + 2 + 32 + 1, 2, 1, 2, 4};
    struct wly_tls_hello *hello = &tls->hello;
    hello->latest = hello->latest << 8 | byte;
    if (hello->field == EXTENSION && !hello->extension_bytes--) {
        hello->field = HELLO_END;
    } else if (hello->skip_bytes) {
        hello->skip_bytes--;
        tls->offers_http2 |= hello->is_in_protocols && (hello->latest & 0xFFFFFF) == HTTP2_NAME;
        tls->offers_http1 |= hello->is_in_protocols && hello->latest == HTTP1_NAME;
    } else if (++hello->field_bytes == bytes_of[hello->field]) {
        bool is_short = hello->field == SESSION || hello->field == COMPRESSIONS;
        uint32_t length = hello->latest & (is_short ? 0xFF : 0xFFFF);
        *(hello->field == EXTENSIONS ? &hello->extension_bytes : &hello->skip_bytes) = length;
        hello->is_in_protocols = hello->field == EXTENSION && hello->latest >> 16 == PROTOCOLS;
        tls->offers_resumption |=
            hello->field == EXTENSION && hello->latest >> 16 == PRE_SHARED_KEY;
        hello->field += hello->field != EXTENSION;
        hello->field_bytes = 0;
    }
}

/* `bytes` may have wrapped below 0. */
static bool are_settings(uint32_t bytes)
{
    bytes -= EMPTY_FRAME_BYTES;
    bytes -= bytes % SETTING_BYTES ? WINDOW_FRAME_BYTES : 0;
    return bytes % SETTING_BYTES == 0 && bytes <= MOST_SETTINGS * SETTING_BYTES;
}

static void weigh_data(struct wly_tls *tls, uint32_t length)
{
    uint32_t text_bytes = length - tls->overhead_bytes;
    bool begins_request = tls->is_answered || !tls->data_records;
    bool is_opening = tls->data_records < OPENING_RECORDS;
    if (tls->overhead_bytes <= MOST_OVERHEAD_BYTES) {
        tls->may_be_preface |= !tls->data_records && are_settings(text_bytes - PREFACE_BYTES);
        tls->has_http2_frame |= begins_request ? text_bytes < SHORTEST_HTTP1_BYTES
                                               : is_opening && text_bytes == EMPTY_FRAME_BYTES;
    }
    tls->data_records += is_opening;
    tls->is_answered = false;
}

static void begin_record(struct wly_tls *tls)
{
    uint32_t length = length_in(tls->head);
    enum content content = tls->head[0];
    tls->left_bytes = length;
    tls->is_in_data = false;
    if (tls->phase >= WLY_TLS_OPEN_1_2) {
        tls->is_in_data = content == DATA && !is_alert(tls, tls->head);
        tls->has_short_record |= content == DATA && !tls->is_in_data;
        if (tls->is_in_data) {
            weigh_data(tls, length);
        }
    } else if (content == CHANGE_CIPHER) {
        tls->phase = WLY_TLS_CHANGED_CIPHER;
    } else if (content == HANDSHAKE) {
        bool is_finished =
            tls->phase == WLY_TLS_CHANGED_CIPHER && length <= LONGEST_FINISHED_1_2_BYTES;
        tls->phase = is_finished ? WLY_TLS_OPEN_1_2 : WLY_TLS_HELLO;
        tls->overhead_bytes = (uint8_t)(length - FINISHED_1_2_TEXT_BYTES);
    } else if (content == DATA) {
        bool is_finished = length == FINISHED_SHA256_BYTES || length == FINISHED_SHA384_BYTES ||
                           ++tls->finishing_records == MOST_FINISHING_RECORDS;
        tls->phase = is_finished ? WLY_TLS_OPEN_1_3 : WLY_TLS_FINISHING;
        tls->overhead_bytes = OVERHEAD_1_3_BYTES;
    }
}

size_t wly_tls_take(struct wly_tls *tls, const uint8_t *bytes, size_t count)
{
    size_t data_bytes = 0;
    bool was_shaking_hands = tls->phase < WLY_TLS_OPEN_1_2;
    for (size_t at = 0; at < count;) {
        if (tls->left_bytes) {
            size_t taken = count - at < tls->left_bytes ? count - at : tls->left_bytes;
            tls->left_bytes -= (uint32_t)taken;
            data_bytes += tls->is_in_data ? taken : 0;
            for (size_t i = 0;
                 i < taken && tls->phase == WLY_TLS_HELLO && tls->hello.field != HELLO_END; i++) {
                take_hello_byte(tls, bytes[at + i]);
            }
            at += taken;
            continue;
        }
        tls->head[tls->head_bytes++] = bytes[at++];
        if (tls->head_bytes < WLY_TLS_HEAD_BYTES) {
            continue;
        }
        if (!is_a_head(tls->head)) {
            *tls = (struct wly_tls){0};
            return count;
        }
        tls->head_bytes = 0;
        begin_record(tls);
        data_bytes += tls->is_in_data ? WLY_TLS_HEAD_BYTES : 0;
    }
    tls->awaits_tickets |= was_shaking_hands && (data_bytes || tls->has_short_record) &&
                           tls->phase == WLY_TLS_OPEN_1_3;
    return data_bytes;
}

/* Tickets are short and all of one length. A new session gets two or more at once, and a resumed
 * one may get one, which its reply may happen to match. */
static enum wly_tls_writing take_written_record(struct wly_tls *tls, const uint8_t *head)
{
    uint32_t length = length_in(head);
    if (is_alert(tls, head)) {
        return head[0] == DATA ? WLY_TLS_SHORT : WLY_TLS_ALERTS;
    }
    tls->awaits_tickets &=
        tls->tickets ? length == tls->ticket_bytes : length <= LONGEST_TICKET_BYTES;
    if (tls->awaits_tickets) {
        tls->ticket_bytes = length;
        bool is_certain = ++tls->tickets > 1 && !tls->offers_resumption;
        return is_certain ? WLY_TLS_TICKETS : WLY_TLS_TICKETS_OR_REPLY;
    }
    uint32_t text_bytes = length - tls->overhead_bytes;
    tls->has_http2_frame |= tls->may_be_preface && (are_settings(text_bytes) ||
                                                    are_settings(text_bytes - EMPTY_FRAME_BYTES));
    tls->may_be_preface = false;
    return WLY_TLS_REPLY;
}

enum wly_tls_writing wly_tls_take_written(struct wly_tls *tls, const uint8_t *bytes, size_t count)
{
    enum wly_tls_writing writing = WLY_TLS_ALERTS;
    size_t at = 0;
    while (writing != WLY_TLS_REPLY && at + WLY_TLS_HEAD_BYTES < count && is_a_head(bytes + at)) {
        enum wly_tls_writing record = take_written_record(tls, bytes + at);
        writing = record == WLY_TLS_ALERTS || (record == WLY_TLS_SHORT && at) ? writing : record;
        at += WLY_TLS_HEAD_BYTES + length_in(bytes + at);
    }
    writing = at && at == count ? writing : WLY_TLS_REPLY;
    tls->awaits_tickets &= writing == WLY_TLS_TICKETS_OR_REPLY;
    tls->is_answered |= writing == WLY_TLS_REPLY;
    return writing;
}
