/*
 * The temporary file is a series of steps, all in varints:
 *
 *     step     the time since the last step, its changes, then 0
 *     change   (signal + 1) << 2 | is known << 1 | has a value, then the value unless it is 0
 */
#include "import/vcd/changes.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/scratch.h"
#include "format/exact_clock.h"
#include "import/lines.h"
#include "import/vcd/doubt.h"

#define BUFFER_BYTES (256U << 10)
#define MOST_ENTRY_BYTES 20U /* two varints */
#define SHORT_CODE_BYTES 3
#define SHORT_CODES (1U << 7 * SHORT_CODE_BYTES)

struct value {
    uint64_t bits;
    bool is_known;
};

/* Seven bits of each of three letters; SHORT_CODES if the code is longer, or not ASCII. */
static inline uint32_t short_code_of(uint64_t letters)
{
    return letters & ~UINT64_C(0x7F7F7F)
               ? SHORT_CODES
               : (uint32_t)((letters & 0x7F) | (letters >> 1 & 0x3F80) | (letters >> 2 & 0x1FC000));
}

uint32_t wly_vcd_want(struct wly_vcd_changes *changes, const struct wly_vcd_variable *variable)
{
    const uint64_t *code = variable->code.words;
    uint64_t found = wly_map_get(&changes->by_code, code[0], code[1]);
    if (!found) {
        *WLY_APPEND(&changes->signals) = (struct wly_vcd_signal){0};
        found = changes->signals.count;
        wly_map_put(&changes->by_code, code[0], code[1], found);
    }
    return (uint32_t)found - 1;
}

struct scan {
    struct wly_vcd_changes *changes;
    const struct wly_vcd_design *design;
    struct wly_tokens *tokens;
    struct wly_source *source;
    uint64_t time;
    uint64_t damaged;
    int write_errno;
    bool is_cut_short;
};

/* The signal's number plus 1, or 0 if it is not wanted. */
static inline uint32_t look_up(const struct wly_vcd_changes *changes, const char *text,
                               size_t length)
{
    if (length <= SHORT_CODE_BYTES) {
        uint32_t letters;
        memcpy(&letters, text, sizeof letters);
        const uint32_t index = short_code_of(letters & ((1U << 8 * length) - 1));
        if (index < SHORT_CODES) {
            return changes->by_short_code[index];
        }
    }
    const struct wly_vcd_code code = wly_vcd_code_of(text, length);
    return (uint32_t)wly_map_get(&changes->by_code, code.words[0], code.words[1]);
}

static void flush(struct scan *scan)
{
    struct wly_vcd_changes *changes = scan->changes;
    if (!scan->write_errno &&
        !wly_write_all(changes->file, changes->buffer.items, changes->buffer.count)) {
        scan->write_errno = errno;
    }
    changes->file_bytes += changes->buffer.count;
    changes->buffer.count = 0;
}

static void count_rise(struct wly_vcd_signal *signal, uint64_t time)
{
    const uint64_t interval = time - signal->last_rise;
    if (signal->rise_count++ == 0) {
        signal->first_rise = time;
        signal->least_interval = UINT64_MAX;
    } else {
        signal->least_interval = WLY_MIN(signal->least_interval, interval);
        signal->most_interval = WLY_MAX(signal->most_interval, interval);
        if (interval != signal->interval_divisor &&
            (!signal->interval_divisor || interval % signal->interval_divisor)) {
            signal->interval_divisor = (uint64_t)wly_gcd(signal->interval_divisor, interval);
        }
    }
    signal->last_rise = time;
}

static inline void apply(struct wly_vcd_changes *changes, uint32_t number, struct value value)
{
    struct wly_vcd_signal *signal = &changes->signals.items[number];
    if (signal->changed_in != changes->step) {
        signal->changed_in = changes->step;
        signal->previous = signal->value;
        signal->was_known = signal->is_known;
        *WLY_APPEND(&changes->changed) = number;
    }
    signal->value = value.bits;
    signal->is_known = value.is_known;
}

/* Only a signal's last value at a time counts, so a glitch within it leaves no trace. */
static void end_step(struct scan *scan)
{
    struct wly_vcd_changes *changes = scan->changes;
    if (changes->changed.count == 0) {
        return;
    }
    char *at = wly_bytes_room(&changes->buffer, (changes->changed.count + 1) * MOST_ENTRY_BYTES);
    at = wly_put_varint(at, scan->time - changes->time);
    for (size_t i = 0; i < changes->changed.count; i++) {
        const uint32_t number = changes->changed.items[i];
        struct wly_vcd_signal *signal = &changes->signals.items[number];
        if (signal->value == signal->previous && signal->is_known == signal->was_known) {
            continue;
        }
        at = wly_put_varint(at, (number + UINT64_C(1)) << 2 | (unsigned)signal->is_known << 1 |
                                    (signal->value != 0));
        at = signal->value ? wly_put_varint(at, signal->value) : at;
        signal->ever_set |= signal->value;
        signal->ever_clear |= signal->is_known ? ~signal->value : 0;
        if (signal->value != signal->previous) {
            signal->change_count++;
            signal->shape = wly_mix(signal->shape + signal->value, scan->time);
        }
        for (uint64_t bits = signal->bit_shapes ? signal->value ^ signal->previous : 0; bits;
             bits &= bits - 1) {
            const int bit = __builtin_ctzll(bits);
            signal->bit_shapes[bit] =
                wly_mix(signal->bit_shapes[bit] + (signal->value >> bit & 1), scan->time);
        }
        if (wly_vcd_has_risen(changes, number)) {
            count_rise(signal, scan->time);
        }
    }
    *at++ = 0;
    wly_bytes_end_at(&changes->buffer, at);
    changes->time = scan->time;
    changes->changed.count = 0;
    changes->step++;
    if (changes->buffer.count >= BUFFER_BYTES) {
        flush(scan);
    }
}

/* VHDL simulators also write the weak values H and L. */
static inline struct value value_of(const char *digits, size_t count)
{
    struct value value = {0, true};
    for (size_t i = count > 64 ? count - 64 : 0; i < count; i++) {
        const char digit = (char)(digits[i] | 0x20);
        const bool is_one = digit == '1' || digit == 'h';
        value.bits = value.bits << 1 | is_one;
        value.is_known &= is_one || digit == '0' || digit == 'l';
    }
    return value;
}

static void skip_damage(struct scan *scan)
{
    if (++scan->damaged <= WLY_DAMAGE_REPORTS) {
        wly_source_warn(scan->source, "line %" PRIu64 " is skipped: it is no time and no change",
                        wly_tokens_line(scan->tokens));
    }
    struct wly_tokens *tokens = scan->tokens;
    while (tokens->at != tokens->end && tokens->at[-1] != '\n') {
        tokens->at++;
    }
}

/* Whether the file's last word is a declared code that no other code begins with. */
static bool is_whole_code(const struct scan *scan, const char *text, size_t length)
{
    bool is_declared = false;
    for (size_t i = 0; i < scan->design->variables.count && length < sizeof(struct wly_vcd_code);
         i++) {
        const char *code = (const char *)scan->design->variables.items[i].code.words;
        if (memcmp(code, text, length) == 0 && code[length]) {
            return false;
        }
        is_declared |= memcmp(code, text, length) == 0;
    }
    return is_declared;
}

static bool is_whole_word(const struct scan *scan, struct wly_token token)
{
    uint64_t time;
    if (token.text[0] == '#') {
        return wly_read_digits((char *)token.text + 1, &time) && time >= scan->time;
    }
    return wly_token_is(token, "$end") || is_whole_code(scan, token.text + 1, token.length - 1);
}

static inline void read_vector(struct scan *scan, struct wly_token digits)
{
    struct value value = {0};
    const bool digits_last = wly_token_is_at_hand(scan->tokens);
    if (!digits_last) {
        value = value_of(digits.text + 1, digits.length - 1);
    }
    struct wly_token code;
    if (!wly_token_next(scan->tokens, &code) ||
        (scan->tokens->lacks_last_end && !is_whole_code(scan, code.text, code.length))) {
        scan->is_cut_short = true;
        return;
    }
    const uint32_t found = look_up(scan->changes, code.text, code.length);
    if (found) {
        apply(scan->changes, found - 1,
              digits_last ? value_of(digits.text + 1, digits.length - 1) : value);
    }
}

/* Returns false if time goes back. */
static inline bool read_time(struct scan *scan, struct wly_token token)
{
    uint64_t time;
    const char *end = wly_read_digits((char *)token.text + 1, &time);
    if (end && *end == '.') { /* as in "#100.0" */
        end += 1 + strspn(end + 1, "0");
    }
    if (end != token.text + token.length) {
        skip_damage(scan);
    } else if (time > scan->time) {
        end_step(scan);
        scan->time = time;
    } else if (time < scan->time) {
        return false;
    }
    return true;
}

static inline bool is_scalar_value(char letter)
{
    return letter == '0' || letter == '1' || strchr("xXzZuUwWhHlL-", letter);
}

static bool read_words(struct scan *scan)
{
    struct wly_tokens *tokens = scan->tokens;
    struct wly_token token;
    while (wly_token_next(tokens, &token) && !scan->write_errno) {
        const char first = token.text[0];
        if (tokens->lacks_last_end && !is_whole_word(scan, token)) {
            scan->is_cut_short = true;
        } else if (first == 'b' || first == 'B') {
            read_vector(scan, token);
        } else if (first == '#') {
            if (!read_time(scan, token)) {
                return false;
            }
        } else if (is_scalar_value(first) && token.length > 1) {
            const uint32_t found = look_up(scan->changes, token.text + 1, token.length - 1);
            if (found) {
                apply(scan->changes, found - 1, value_of(token.text, 1));
            }
        } else if (strchr("rRsS", first)) {
            wly_token_next(tokens, &token);
        } else if (wly_token_is(token, "$comment")) {
            wly_tokens_skip_section(tokens);
        } else if (wly_token_is(token, "$dumpoff")) {
            wly_vcd_doubt(scan->source, "dump_gaps", WHYLATE_SEVERITY_SERIOUS,
                          wly_copy_text("$dumpoff leaves gaps, after which a response may be "
                                        "joined to the wrong request"),
                          "Dump without a break");
        } else if (first != '$') {
            skip_damage(scan);
        }
    }
    return true;
}

static void index_short_codes(struct wly_vcd_changes *changes)
{
    changes->by_short_code = wly_allocate(SHORT_CODES, sizeof *changes->by_short_code);
    for (size_t i = 0; i < changes->by_code.capacity; i++) {
        const struct wly_map_slot *slot = &changes->by_code.slots[i];
        if (slot->value && short_code_of(slot->key) < SHORT_CODES) {
            changes->by_short_code[short_code_of(slot->key)] = (uint32_t)slot->value;
        }
    }
}

int wly_vcd_scan(struct wly_vcd_changes *changes, const struct wly_vcd_design *design,
                 struct wly_tokens *tokens, struct wly_source *source)
{
    struct scan scan = {.changes = changes, .design = design, .tokens = tokens, .source = source};
    changes->file = wly_scratch_file();
    scan.write_errno = changes->file < 0 ? errno : 0;
    changes->step = 1;
    index_short_codes(changes);
    if (!read_words(&scan)) {
        return wly_fail(tokens->error,
                        "%s: line %" PRIu64 ": time goes back from #%" PRIu64
                        "; if this is two dumps in one file, split it",
                        tokens->path, wly_tokens_line(tokens), scan.time);
    }
    end_step(&scan);
    flush(&scan);
    if (scan.write_errno) {
        return wly_fail(tokens->error,
                        "%s: cannot keep its changes in %s: %s; set TMPDIR to a place with room",
                        tokens->path, wly_scratch_directory(), strerror(scan.write_errno));
    }
    if (wly_text_damage(tokens->text)) {
        wly_source_warn(source, "%s", wly_text_damage(tokens->text));
    } else if (scan.is_cut_short) {
        wly_source_warn(source, "it is cut short in its last line, which is left out");
    }
    wly_source_set_count(source, "lines_skipped", scan.damaged);
    return tokens->has_failed ? -1 : 0;
}

void wly_vcd_replay_begin(struct wly_vcd_changes *changes)
{
    changes->buffer.count = changes->used_bytes = changes->changed.count = 0;
    changes->read_bytes = changes->step = changes->time = 0;
    for (size_t i = 0; i < changes->signals.count; i++) {
        struct wly_vcd_signal *signal = &changes->signals.items[i];
        signal->value = signal->previous = 0;
        signal->changed_in = UINT64_MAX;
        signal->is_known = signal->was_known = false;
    }
}

/* Makes sure that the buffer holds a whole step, however many signals change in it. */
static int read_ahead(struct wly_vcd_changes *changes, struct whylate_error *error)
{
    struct wly_bytes *buffer = &changes->buffer;
    const size_t step_bytes = (changes->signals.count + 1) * MOST_ENTRY_BYTES;
    while (buffer->count - changes->used_bytes < step_bytes &&
           changes->read_bytes < changes->file_bytes) {
        buffer->count -= changes->used_bytes;
        memmove(buffer->items, buffer->items + changes->used_bytes, buffer->count);
        changes->used_bytes = 0;
        const size_t wanted = step_bytes + BUFFER_BYTES;
        const ssize_t count = pread(changes->file, wly_bytes_room(buffer, wanted), wanted,
                                    (off_t)changes->read_bytes);
        if (count <= 0) {
            return wly_fail(error, "cannot read a temporary file in %s: %s",
                            wly_scratch_directory(),
                            count < 0 ? strerror(errno) : "it is too short");
        }
        buffer->count += (size_t)count;
        changes->read_bytes += (size_t)count;
    }
    return changes->used_bytes < buffer->count;
}

static inline uint64_t take_varint(const uint8_t **at)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        const uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
}

int wly_vcd_replay_step(struct wly_vcd_changes *changes, struct whylate_error *error)
{
    const int status = read_ahead(changes, error);
    if (status <= 0) {
        return status;
    }
    const uint8_t *start = (const uint8_t *)changes->buffer.items;
    const uint8_t *at = start + changes->used_bytes;
    changes->step++;
    changes->time += take_varint(&at);
    changes->changed.count = 0;
    for (uint64_t head; (head = take_varint(&at)) != 0;) {
        const uint64_t bits = head & 1 ? take_varint(&at) : 0;
        apply(changes, (uint32_t)(head >> 2) - 1, (struct value){bits, (head & 2) != 0});
    }
    changes->used_bytes = (size_t)(at - start);
    return 1;
}

void wly_vcd_changes_free(struct wly_vcd_changes *changes)
{
    if (changes->file >= 0) {
        close(changes->file);
    }
    for (size_t i = 0; i < changes->signals.count; i++) {
        free(changes->signals.items[i].bit_shapes);
    }
    free(changes->signals.items);
    free(changes->by_short_code);
    free(changes->buffer.items);
    free(changes->changed.items);
    wly_map_free(&changes->by_code);
}
