#include "sockets/framing.h"

#include <string.h>

#define LONGEST_LINE_BYTES 512U
#define MOST_DIGITS 12U
#define BINARY_MEMCACHED_HEAD_BYTES 24U

struct text {
    const uint8_t *at, *end;
};

static size_t length_of(struct text text)
{
    return (size_t)(text.end - text.at);
}

/* `lower` is in lower case. */
static bool skip_word(struct text *text, const char *lower)
{
    const uint8_t *at = text->at;
    for (; *lower; lower++, at++) {
        if (at == text->end || (*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at) != *lower) {
            return false;
        }
    }
    text->at = at;
    return true;
}

static bool take_number(struct text *text, uint64_t *number)
{
    const uint8_t *first = text->at;
    for (*number = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9' &&
                      text->at < first + MOST_DIGITS;
         text->at++) {
        *number = *number * 10 + (*text->at - '0');
    }
    return text->at > first;
}

/* Without its line end. Returns false if there is none. */
static bool take_line(struct text *text, struct text *line)
{
    const uint8_t *end = memchr(text->at, '\n', length_of(*text));
    if (!end) {
        return false;
    }
    *line = (struct text){text->at, end - (end > text->at && end[-1] == '\r')};
    text->at = end + 1;
    return true;
}

static struct wly_framing of_length(uint64_t length, size_t count)
{
    return length < count ? (struct wly_framing){.extent = WLY_EXTENT_SEVERAL}
                          : (struct wly_framing){WLY_EXTENT_WHOLE, false, length - count};
}

/* Redis: "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n" */
static struct wly_framing of_array(struct text text, size_t count)
{
    const uint8_t *first = text.at++;
    uint64_t items, bytes;
    if (!take_number(&text, &items) || !skip_word(&text, "\r\n") || !items) {
        return (struct wly_framing){0};
    }
    while (skip_word(&text, "$") && take_number(&text, &bytes) && skip_word(&text, "\r\n")) {
        if (--items == 0) {
            return of_length((uint64_t)(text.at - first) + bytes + 2, count);
        }
        text.at += bytes + 2 < length_of(text) ? bytes + 2 : length_of(text);
    }
    return (struct wly_framing){.extent =
                                    length_of(text) > 1 ? WLY_EXTENT_UNKNOWN : WLY_EXTENT_PART};
}

/* `rest` follows the request line. */
static struct wly_framing of_http(const uint8_t *first, struct text rest, size_t count)
{
    struct wly_framing frame = {.extent = WLY_EXTENT_PART};
    bool is_chunked = false;
    bool changes_protocol = skip_word(&(struct text){first, rest.at}, "connect ");
    uint64_t body_bytes = 0;
    for (struct text line; take_line(&rest, &line);) {
        if (line.at == line.end) {
            frame = is_chunked ? frame : of_length((uint64_t)(rest.at - first) + body_bytes, count);
            break;
        }
        if (skip_word(&line, "content-length:")) {
            while (skip_word(&line, " ")) {
            }
            take_number(&line, &body_bytes);
        }
        is_chunked |= skip_word(&line, "transfer-encoding:");
        changes_protocol |= skip_word(&line, "upgrade:");
    }
    frame.has_no_pushes = !changes_protocol;
    return frame;
}

/* memcached: "set KEY FLAGS SECONDS BYTES" and "ms KEY BYTES" are followed by that much data. */
static bool announces_data(struct text line, uint64_t *bytes)
{
    static const char *const storing[] = {"set ",    "add ",     "replace ",
                                          "append ", "prepend ", "cas "};
    unsigned words_before = skip_word(&line, "ms ") ? 1 : 0;
    for (size_t i = 0; !words_before && i < sizeof storing / sizeof *storing; i++) {
        words_before = skip_word(&line, storing[i]) ? 3 : 0;
    }
    for (unsigned word = 0; word < words_before; word++) {
        const uint8_t *space = memchr(line.at, ' ', length_of(line));
        line.at = space ? space + 1 : line.end;
    }
    return words_before && take_number(&line, bytes);
}

static bool is_a_command(struct text line)
{
    for (const uint8_t *at = line.at; at < line.end; at++) {
        if (*at < ' ' || *at == 0x7F) {
            return false;
        }
    }
    return line.at < line.end && length_of(line) < LONGEST_LINE_BYTES && *line.at != ' ';
}

/* Lines that end in an empty one are the head of one request, as in HTTP. */
static bool has_further_commands(struct text rest)
{
    struct text line;
    if (!take_line(&rest, &line) || !is_a_command(line)) {
        return false;
    }
    rest.end = length_of(rest) > LONGEST_LINE_BYTES ? rest.at + LONGEST_LINE_BYTES : rest.end;
    while (take_line(&rest, &line)) {
        if (line.at == line.end) {
            return false;
        }
    }
    return true;
}

static struct wly_framing of_lines(struct text text, size_t count)
{
    const uint8_t *first = text.at;
    struct text line;
    uint64_t bytes;
    if (*first < ' ' || !take_line(&text, &line)) {
        return (struct wly_framing){0};
    }
    const size_t version_bytes = sizeof " HTTP/1.1" - 1;
    struct text version = {length_of(line) > version_bytes ? line.end - version_bytes : line.end,
                           line.end};
    if (skip_word(&version, " http/")) {
        return *version.at == '1' ? of_http(first, text, count)
                                  : (struct wly_framing){.extent = WLY_EXTENT_MULTIPLEXED};
    }
    if (announces_data(line, &bytes)) {
        return of_length((uint64_t)(text.at - first) + bytes + 2, count);
    }
    bool are_several = has_further_commands(text) && is_a_command(line);
    return (struct wly_framing){.extent = are_several ? WLY_EXTENT_SEVERAL : WLY_EXTENT_UNKNOWN};
}

/* A length of four bytes at some place of a head, which counts what follows `uncounted_bytes`. */
struct prefix {
    uint8_t at, uncounted_bytes;
    bool is_big_endian;
};

/* Chance seldom makes two or more such lengths add up to exactly what was read. */
static bool is_tiled(struct text text, struct prefix prefix)
{
    size_t frames = 0;
    while (length_of(text) >= prefix.at + 4U) {
        uint32_t length;
        memcpy(&length, text.at + prefix.at, sizeof length);
        uint64_t bytes = prefix.is_big_endian ? __builtin_bswap32(length) : length;
        bytes += prefix.uncounted_bytes;
        if (bytes <= prefix.at + 4U || bytes > length_of(text)) {
            return false;
        }
        text.at += bytes;
        frames++;
    }
    return frames > 1 && text.at == text.end;
}

static struct wly_framing of_prefixed(struct text text)
{
    static const struct prefix prefixes[] = {
        {0, 4, true}, {0, 4, false}, {0, 0, false}, {8, BINARY_MEMCACHED_HEAD_BYTES, true}};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (is_tiled(text, prefixes[i])) {
            return (struct wly_framing){.extent = WLY_EXTENT_SEVERAL};
        }
    }
    return (struct wly_framing){0};
}

struct wly_framing wly_framing_of(const uint8_t *bytes, size_t seen, size_t count)
{
    if (!seen) {
        return (struct wly_framing){0};
    }
    struct text text = {bytes, bytes + seen};
    struct wly_framing frame = *bytes == '*' ? of_array(text, count) : of_lines(text, count);
    return frame.extent == WLY_EXTENT_UNKNOWN ? of_prefixed(text) : frame;
}

bool wly_is_http_timeout(const uint8_t *bytes, size_t count)
{
    struct text text = {bytes, bytes + count};
    return skip_word(&text, "http/1.1 408 ") || skip_word(&text, "http/1.0 408 ");
}
