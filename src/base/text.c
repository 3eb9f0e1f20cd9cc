/* A file's unpacked bytes are decoded to UTF-8, and then split into lines. */
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/unpacker.h"

#define CHUNK_BYTES ((size_t)64 << 10)
#define DECODED_BYTES (3 * CHUNK_BYTES) /* a byte of Windows-1252 may become three */

/* The bytes in [start, end) are waiting to be used. */
struct buffer {
    char *bytes;
    size_t start, end, capacity;
};

struct wly_text {
    char *path;
    struct wly_unpacker *file;
    uint64_t unpacked_bytes;

    bool is_settled, is_encoded, lacks_decoder; /* nothing is settled while all has been ASCII */
    iconv_t decoder;
    size_t unit_bytes;
    struct buffer encoded;

    struct buffer text;
    bool started, ended, after_return, line_is_open;
    uint64_t line_number, line_ends_given;
};

static size_t waiting(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Moves what is waiting to the front, and leaves room for `more` and the slack behind it. */
static void make_room(struct buffer *buffer, size_t more)
{
    if (buffer->start > 0) {
        memmove(buffer->bytes, buffer->bytes + buffer->start, waiting(buffer));
        buffer->end -= buffer->start;
        buffer->start = 0;
    }
    if (buffer->end + more + WLY_LINE_SLACK_BYTES > buffer->capacity) {
        buffer->capacity = 2 * buffer->end + more + WLY_LINE_SLACK_BYTES;
        buffer->bytes = wly_resize(buffer->bytes, buffer->capacity, 1);
    }
}

/* Converts what is not UTF-8. A character that a chunk cuts in two waits for the next. */
static size_t decode(struct wly_text *text, char *out)
{
    struct buffer *encoded = &text->encoded;
    make_room(encoded, CHUNK_BYTES);
    encoded->end +=
        wly_unpack(text->file, encoded->bytes + encoded->end, CHUNK_BYTES - encoded->end);
    char *in = encoded->bytes;
    size_t in_left = encoded->end;
    char *end = out;
    size_t out_left = DECODED_BYTES;
    while (iconv(text->decoder, &in, &in_left, &end, &out_left) == (size_t)-1 && errno == EILSEQ) {
        end = mempcpy(end, "\xEF\xBF\xBD", 3);
        out_left -= 3;
        in += WLY_MIN(text->unit_bytes, in_left);
        in_left -= WLY_MIN(text->unit_bytes, in_left);
    }
    encoded->start = encoded->end - in_left;
    return (size_t)(end - out);
}

static size_t count_ascii(const char *bytes, size_t count)
{
    size_t at = 0;
    for (uint64_t words[4]; at + sizeof words <= count; at += sizeof words) {
        memcpy(words, bytes + at, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U) {
            break;
        }
    }
    while (at < count && U8_IS_SINGLE(bytes[at])) {
        at++;
    }
    return at;
}

/* Of text without a byte order mark. Detectors that guess a language misread tables, which have few
 * words (docs/performance.md). */
static const char *find_encoding(const char *bytes, size_t count)
{
    UErrorCode status = U_ZERO_ERROR;
    /* A full chunk may end inside a character. */
    int32_t whole = (int32_t)(count == CHUNK_BYTES ? count - U8_MAX_LENGTH : count);
    int32_t characters = 0;
    int32_t faults = 0;
    U8_SET_CP_START((const uint8_t *)bytes, 0, whole);
    u_strFromUTF8WithSub(NULL, 0, &characters, bytes, whole, '?', &faults, &status);
    int32_t sound = characters - faults; /* characters beyond ASCII */
    for (int32_t at = 0; at < whole; at++) {
        sound -= U8_IS_SINGLE(bytes[at]);
    }
    return faults > sound ? "WINDOWS-1252" : "UTF-8";
}

/* Settles the encoding, and turns the chunk at `out` into UTF-8 without a byte order mark. */
static size_t begin_decoding(struct wly_text *text, const char *encoding, int32_t mark_bytes,
                             char *out, size_t count)
{
    text->is_settled = true;
    if (strcmp(encoding, "UTF-8") != 0) {
        text->decoder = iconv_open("UTF-8", encoding);
        if ((intptr_t)text->decoder == -1) {
            text->lacks_decoder = true;
            return 0;
        }
        text->is_encoded = true;
        text->unit_bytes = (size_t)WLY_MAX(mark_bytes, 1);
        make_room(&text->encoded, CHUNK_BYTES);
        text->encoded.end = count;
        memcpy(text->encoded.bytes, out, count);
        count = decode(text, out);
    }
    /* A file that was converted may have several. */
    size_t start = 0;
    UErrorCode status = U_ZERO_ERROR;
    while (mark_bytes && ucnv_detectUnicodeSignature(out + start, (int32_t)(count - start),
                                                     &mark_bytes, &status)) {
        start += (size_t)mark_bytes;
    }
    memmove(out, out + start, count - start);
    return count - start;
}

/* A byte order mark settles the encoding, or else the chunk from the first byte that is not ASCII,
 * however late that comes. */
static size_t read_unsettled(struct wly_text *text, char *out)
{
    size_t count = wly_unpack(text->file, out, CHUNK_BYTES);
    int32_t mark_bytes = 0;
    UErrorCode status = U_ZERO_ERROR;
    const char *marked =
        text->started ? NULL
                      : ucnv_detectUnicodeSignature(out, (int32_t)count, &mark_bytes, &status);
    if (marked) {
        return begin_decoding(text, marked, mark_bytes, out, count);
    }
    size_t ascii = count_ascii(out, count);
    if (ascii == count) {
        return count;
    }
    count += (ascii ? wly_unpack(text->file, out + count, ascii) : 0) - ascii;
    out += ascii;
    out[count] = '\0';
    return ascii + begin_decoding(text, find_encoding(out, count), 0, out, count);
}

/* Turns CRLF and CR into LF, in place, and returns the new length. */
static size_t unify_line_ends(struct wly_text *text, char *bytes, size_t count)
{
    const char *in = bytes;
    const char *end = bytes + count;
    char *out = bytes;
    while (in < end) {
        in += text->after_return && *in == '\n';
        const char *found = memchr(in, '\r', (size_t)(end - in));
        size_t length = (size_t)((found ? found : end) - in);
        if (out != in) {
            memmove(out, in, length);
        }
        in += length;
        out += length;
        text->after_return = found != NULL;
        if (found) {
            *out++ = '\n';
            in++;
        }
    }
    return (size_t)(out - bytes);
}

static bool exceeds_expansion(const struct wly_text *text)
{
    uint64_t stored_bytes;
    uint64_t file_bytes;
    wly_unpacker_progress(text->file, &stored_bytes, &file_bytes);
    return text->unpacked_bytes / WLY_MAX_EXPANSION > stored_bytes;
}

/* Appends to the waiting text, or sets `ended`. */
static int fill(struct wly_text *text, struct whylate_error *error)
{
    make_room(&text->text, CHUNK_BYTES + DECODED_BYTES);
    char *out = text->text.bytes + text->text.end;
    size_t count;
    if (!text->is_settled) {
        count = read_unsettled(text, out);
    } else {
        count = text->is_encoded ? decode(text, out) : wly_unpack(text->file, out, CHUNK_BYTES);
    }
    int read_errno = text->lacks_decoder ? EILSEQ : wly_unpacker_errno(text->file);
    if (read_errno) {
        return wly_fail(error, "%s: cannot read it: %s", text->path, strerror(read_errno));
    }
    text->unpacked_bytes += count;
    if (text->unpacked_bytes > WLY_FREELY_UNPACKED_BYTES && exceeds_expansion(text)) {
        return wly_fail(error,
                        "%s: it unpacks to over %u times its size, which no trace does; if it is "
                        "one, unpack it first",
                        text->path, WLY_MAX_EXPANSION);
    }
    text->started = true;
    text->ended = count == 0;
    text->text.end += unify_line_ends(text, out, count);
    return 0;
}

struct wly_text *wly_text_open(const char *path, struct whylate_error *error)
{
    struct wly_unpacker *file = wly_unpacker_open(path, error);
    if (!file) {
        return NULL;
    }
    struct wly_text *text = wly_allocate(1, sizeof *text);
    text->path = wly_copy_text(path);
    text->file = file;
    make_room(&text->text, DECODED_BYTES);
    return text;
}

void wly_text_close(struct wly_text *text)
{
    if (!text) {
        return;
    }
    wly_unpacker_close(text->file);
    if (text->is_encoded) {
        iconv_close(text->decoder);
    }
    free(text->encoded.bytes);
    free(text->text.bytes);
    free(text->path);
    free(text);
}

int wly_text_line(struct wly_text *text, char **line, size_t *length, struct whylate_error *error)
{
    struct buffer *buffer = &text->text;
    size_t searched = 0;
    char *line_end;
    while (!(line_end = memchr(buffer->bytes + buffer->start + searched, '\n',
                               waiting(buffer) - searched))) {
        searched = waiting(buffer);
        if (text->ended || searched > WLY_MAX_LINE_BYTES) {
            break;
        }
        if (fill(text, error) < 0) {
            return -1;
        }
    }
    if (!waiting(buffer)) {
        return 0;
    }
    *line = buffer->bytes + buffer->start;
    *length = line_end ? (size_t)(line_end - *line) : waiting(buffer);
    text->line_number = text->line_ends_given + 1;
    if (*length > WLY_MAX_LINE_BYTES) {
        return wly_fail(error,
                        "%s: line %" PRIu64 " is longer than the limit of %u MiB; check that this "
                        "is a text file with line ends",
                        text->path, text->line_number, WLY_MAX_LINE_BYTES >> 20);
    }
    (*line)[*length] = '\0';
    text->line_is_open = !line_end;
    text->line_ends_given++;
    buffer->start += *length + (line_end != NULL);
    return 1;
}

int wly_text_bytes(struct wly_text *text, const char **bytes, size_t *length,
                   struct whylate_error *error)
{
    struct buffer *buffer = &text->text;
    while (!waiting(buffer)) {
        if (text->ended) {
            return 0;
        }
        if (fill(text, error) < 0) {
            return -1;
        }
    }
    *bytes = buffer->bytes + buffer->start;
    *length = waiting(buffer);
    buffer->start = buffer->end;
    text->line_number = text->line_ends_given + 1;
    const char *end = *bytes + *length;
    for (const char *at = *bytes; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
        text->line_ends_given++;
    }
    return 1;
}

uint64_t wly_text_line_number(const struct wly_text *text)
{
    return text->line_number;
}

bool wly_text_line_is_open(const struct wly_text *text)
{
    return text->line_is_open;
}

const char *wly_text_damage(const struct wly_text *text)
{
    return wly_unpacker_damage(text->file);
}

void wly_text_progress(const struct wly_text *text, uint64_t *done, uint64_t *total)
{
    wly_unpacker_progress(text->file, done, total);
}

void wly_text_head(const char *path, char *buffer, size_t capacity, size_t *bytes)
{
    struct wly_text *text = wly_text_open(path, NULL);
    const char *more;
    size_t length;
    *bytes = 0;
    while (text && *bytes + 1 < capacity && wly_text_bytes(text, &more, &length, NULL) > 0) {
        length = WLY_MIN(length, capacity - 1 - *bytes);
        memcpy(buffer + *bytes, more, length);
        *bytes += length;
    }
    buffer[*bytes] = '\0';
    wly_text_close(text);
}
