#include "sockets/framing.h"

#include <string.h>

#define LONGEST_LINE_BYTES 512U
#define MOST_DIGITS 12U
#define KEPT_END_BYTES 12U /* " HTTP/1.1\r\n" fits */
#define BINARY_MEMCACHED_HEAD_BYTES 24U

struct text {
    const uint8_t *at, *end;
};

static size_t length_of(struct text text)
{
    return (size_t)(text.end - text.at);
}

static int lowered(uint8_t letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter;
}

/* `lower` is in lower case. */
static bool skip_word(struct text *text, const char *lower)
{
    const uint8_t *at = text->at;
    for (; *lower; lower++, at++) {
        if (at == text->end || lowered(*at) != *lower) {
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

static bool ends_with(struct text line, const char *lower)
{
    size_t bytes = strlen(lower);
    return length_of(line) > bytes && skip_word(&(struct text){line.end - bytes, line.end}, lower);
}

static void keep(struct wly_framing *frame, struct text piece)
{
    size_t room = sizeof frame->line - frame->line_bytes;
    size_t fitting = length_of(piece) < room ? length_of(piece) : room;
    memcpy(frame->line + frame->line_bytes, piece.at, fitting);
    frame->line_bytes += (uint8_t)fitting;
    size_t more = length_of(piece) - fitting;
    if (more) {
        uint8_t *end = frame->line + sizeof frame->line - KEPT_END_BYTES;
        more = more < KEPT_END_BYTES ? more : KEPT_END_BYTES;
        memmove(end, end + more, KEPT_END_BYTES - more);
        memcpy(end + KEPT_END_BYTES - more, piece.end - more, more);
        frame->is_abridged = true;
    }
}

/* As take_line(), for one that may have begun in an earlier read or end in a later one. */
static bool complete_line(struct wly_framing *frame, struct text *text, struct text *line)
{
    const uint8_t *first = text->at;
    bool is_whole = take_line(text, line);
    frame->is_abridged &= frame->line_bytes > 0;
    if (is_whole && !frame->line_bytes) {
        return true;
    }
    text->at = is_whole ? text->at : text->end;
    keep(frame, (struct text){first, text->at});
    if (is_whole) {
        take_line(&(struct text){frame->line, frame->line + frame->line_bytes}, line);
        frame->line_bytes = 0;
    }
    return is_whole;
}

static void settle(struct wly_framing *frame, enum wly_extent extent)
{
    frame->step = WLY_FRAMING_SETTLED;
    frame->extent = extent;
}

static void pass_over(struct wly_framing *frame, uint64_t data_bytes, enum wly_framing_step next)
{
    frame->data_bytes = data_bytes;
    frame->step = next;
}

/* Redis: "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n" */
static bool begin_array(struct wly_framing *frame, struct text line)
{
    uint64_t items;
    if (!skip_word(&line, "*") || !take_number(&line, &items) || length_of(line) || !items) {
        return false;
    }
    frame->announced = items;
    frame->ignores_empty_lines = true;
    frame->step = WLY_FRAMING_ITEM_SIZE;
    return true;
}

static void take_item_size(struct wly_framing *frame, struct text line)
{
    uint64_t bytes;
    if (skip_word(&line, "$") && take_number(&line, &bytes) && !length_of(line)) {
        pass_over(frame, bytes + 2, --frame->announced ? WLY_FRAMING_ITEM_SIZE : WLY_FRAMING_END);
    } else {
        settle(frame, WLY_EXTENT_UNKNOWN);
    }
}

static bool begin_http(struct wly_framing *frame, struct text line)
{
    if (ends_with(line, " http/2.0")) {
        settle(frame, WLY_EXTENT_MULTIPLEXED);
        return true;
    }
    if (!ends_with(line, " http/1.1") && !ends_with(line, " http/1.0")) {
        return false;
    }
    frame->has_no_pushes = !skip_word(&line, "connect ");
    frame->ignores_empty_lines = true;
    frame->step = WLY_FRAMING_HEADER;
    return true;
}

static void take_header(struct wly_framing *frame, struct text line)
{
    if (!length_of(line)) {
        pass_over(frame, frame->is_chunked ? 0 : frame->announced,
                  frame->is_chunked ? WLY_FRAMING_CHUNK_SIZE : WLY_FRAMING_END);
    } else if (skip_word(&line, "content-length:")) {
        while (skip_word(&line, " ") || skip_word(&line, "\t")) {
        }
        take_number(&line, &frame->announced);
    } else if (skip_word(&line, "transfer-encoding:")) {
        frame->is_chunked = true;
    } else if (skip_word(&line, "upgrade:")) {
        frame->has_no_pushes = false;
    }
}

static void take_chunk_size(struct wly_framing *frame, struct text line)
{
    static const char digits[16] = {'0', '1', '2', '3', '4', '5', '6', '7',
                                    '8', '9', 'a', 'b', 'c', 'd', 'e', 'f'};
    const uint8_t *first = line.at;
    uint64_t bytes = 0;
    for (const char *digit; line.at < line.end && bytes <= UINT32_MAX &&
                            (digit = memchr(digits, lowered(*line.at), sizeof digits));
         line.at++) {
        bytes = bytes * 16 + (uint64_t)(digit - digits);
    }
    if (line.at == first || (length_of(line) && *line.at != ';' && *line.at != ' ')) {
        settle(frame, WLY_EXTENT_UNKNOWN);
    } else {
        pass_over(frame, bytes ? bytes + 2 : 0,
                  bytes ? WLY_FRAMING_CHUNK_SIZE : WLY_FRAMING_TRAILER);
    }
}

/* memcached: "set KEY FLAGS SECONDS BYTES" and "ms KEY BYTES" are followed by that much data.
 * Redis's "SET k v EX 100" is not. */
static bool begin_memcached(struct wly_framing *frame, struct text line)
{
    static const struct {
        const char *word;
        uint8_t numbers; /* up to that of the bytes; 0 without data */
    } commands[] = {{"set ", 3},     {"add ", 3},  {"replace ", 3}, {"append ", 3},
                    {"prepend ", 3}, {"cas ", 3},  {"ms ", 1},      {"delete ", 0},
                    {"incr ", 0},    {"decr ", 0}, {"touch ", 0}};
    size_t at = 0;
    while (!skip_word(&line, commands[at].word)) {
        if (++at == sizeof commands / sizeof *commands) {
            return false;
        }
    }
    const uint8_t *space = memchr(line.at, ' ', length_of(line));
    bool wants_no_reply = ends_with(line, " noreply");
    if (!space || (commands[at].numbers ? frame->is_abridged : !wants_no_reply)) {
        return false;
    }
    line.at = space;
    uint64_t bytes = 0;
    for (unsigned i = 0; i < commands[at].numbers; i++) {
        if (!(skip_word(&line, " -") || skip_word(&line, " ")) || !take_number(&line, &bytes)) {
            return false;
        }
    }
    frame->wants_no_reply = wants_no_reply;
    pass_over(frame, commands[at].numbers ? bytes + 2 : 0, WLY_FRAMING_END);
    return true;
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

static void take_first_line(struct wly_framing *frame, struct text line, struct text rest)
{
    if (!begin_array(frame, line) && !begin_http(frame, line) && !begin_memcached(frame, line)) {
        bool are_several = has_further_commands(rest) && is_a_command(line);
        settle(frame, are_several ? WLY_EXTENT_SEVERAL : WLY_EXTENT_UNKNOWN);
        line.end =
            length_of(line) < LONGEST_LINE_BYTES ? line.end : line.at + LONGEST_LINE_BYTES - 1;
        frame->is_one_line = !length_of(rest) && is_a_command(line);
        frame->wants_no_reply = skip_word(&line, "quit") && !length_of(line);
    }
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

static bool are_several_frames(struct text text)
{
    static const struct prefix prefixes[] = {
        {0, 4, true}, {0, 4, false}, {0, 0, false}, {8, BINARY_MEMCACHED_HEAD_BYTES, true}};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (is_tiled(text, prefixes[i])) {
            return true;
        }
    }
    return false;
}

/* A line such as "$12\r\n". Leaves the text as it was if there is none. */
static inline bool take_size(struct text *text, uint8_t mark, uint64_t *size)
{
    struct text rest = *text;
    if (length_of(rest) < 4 || *rest.at++ != mark || !take_number(&rest, size) ||
        length_of(rest) < 2 || memcmp(rest.at, "\r\n", 2) != 0) {
        return false;
    }
    text->at = rest.at + 2;
    return true;
}

/* The common case, in half the instructions of the steps: one whole command of Redis. */
static bool is_one_array(struct text text)
{
    uint64_t items, bytes;
    if (!take_size(&text, '*', &items)) {
        return false;
    }
    while (items && take_size(&text, '$', &bytes) && bytes + 2 <= length_of(text)) {
        text.at += bytes + 2;
        if (!--items) {
            return !length_of(text);
        }
    }
    return false;
}

static void take_step(struct wly_framing *frame, struct text *text)
{
    struct text line;
    if (frame->step == WLY_FRAMING_BEGINNING) {
        skip_word(text, "\r\n"); /* as some clients send after a body */
        frame->step =
            length_of(*text) && *text->at >= ' ' ? WLY_FRAMING_FIRST_LINE : WLY_FRAMING_SETTLED;
    } else if (frame->step == WLY_FRAMING_END) {
        if (!frame->ignores_empty_lines || !(skip_word(text, "\r") || skip_word(text, "\n"))) {
            settle(frame, WLY_EXTENT_SEVERAL);
        }
    } else if (!complete_line(frame, text, &line)) {
        return;
    } else if (frame->step == WLY_FRAMING_FIRST_LINE) {
        take_first_line(frame, line, *text);
    } else if (frame->step == WLY_FRAMING_ITEM_SIZE) {
        take_item_size(frame, line);
    } else if (frame->step == WLY_FRAMING_HEADER) {
        take_header(frame, line);
    } else if (frame->step == WLY_FRAMING_CHUNK_SIZE) {
        take_chunk_size(frame, line);
    } else if (!length_of(line)) {
        frame->step = WLY_FRAMING_END;
    }
}

void wly_framing_take(struct wly_framing *frame, const uint8_t *bytes, size_t count)
{
    bool is_first = frame->step == WLY_FRAMING_BEGINNING;
    frame->is_one_line &= !count;
    if (is_first && bytes && is_one_array((struct text){bytes, bytes + count})) {
        frame->extent = WLY_EXTENT_WHOLE;
        frame->step = WLY_FRAMING_END;
        frame->ignores_empty_lines = true;
        return;
    }
    static const uint8_t postgresql_goodbye[] = {'X', 0, 0, 0, 4};
    frame->wants_no_reply |= is_first && bytes && count == sizeof postgresql_goodbye &&
                             memcmp(bytes, postgresql_goodbye, count) == 0;
    for (size_t at = 0; at < count && frame->step != WLY_FRAMING_SETTLED;) {
        if (frame->data_bytes) {
            size_t passed = count - at < frame->data_bytes ? count - at : frame->data_bytes;
            frame->data_bytes -= passed;
            at += passed;
        } else if (bytes) {
            struct text text = {bytes + at, bytes + count};
            take_step(frame, &text);
            at = (size_t)(text.at - bytes);
        } else {
            settle(frame, frame->step == WLY_FRAMING_END ? WLY_EXTENT_SEVERAL : WLY_EXTENT_UNKNOWN);
        }
    }
    if (frame->step > WLY_FRAMING_FIRST_LINE && frame->step != WLY_FRAMING_SETTLED) {
        bool is_whole = frame->step == WLY_FRAMING_END && !frame->data_bytes;
        frame->extent = is_whole ? WLY_EXTENT_WHOLE : WLY_EXTENT_PART;
    } else if (is_first && bytes && frame->extent == WLY_EXTENT_UNKNOWN &&
               are_several_frames((struct text){bytes, bytes + count})) {
        settle(frame, WLY_EXTENT_SEVERAL);
    }
}

bool wly_is_http_timeout(const uint8_t *bytes, size_t count)
{
    struct text text = {bytes, bytes + count};
    return skip_word(&text, "http/1.1 408 ") || skip_word(&text, "http/1.0 408 ");
}
