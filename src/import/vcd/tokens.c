#include "import/vcd/tokens.h"

#include "base/error.h"

bool wly_tokens_refill(struct wly_tokens *tokens)
{
    struct wly_bytes *buffer = &tokens->buffer;
    if (tokens->has_ended || tokens->has_failed) {
        return false;
    }
    if (tokens->end) { /* keep the start of a word that goes on */
        buffer->count -= (size_t)(tokens->end - buffer->items);
        memmove(buffer->items, tokens->end, buffer->count);
    }
    const char *bytes = NULL;
    size_t length = 0;
    const int status = wly_text_bytes(tokens->text, &bytes, &length, tokens->error);
    tokens->has_failed = status < 0;
    if (buffer->count > WLY_MAX_LINE_BYTES) {
        wly_error_set(tokens->error, "%s: a word is longer than 4 MiB; check that this is a VCD",
                      tokens->path);
        tokens->has_failed = true;
    }
    if (status <= 0) {
        tokens->has_ended = true;
        tokens->lacks_last_end = buffer->count > 0;
        bytes = "\n";
        length = 1;
    } else {
        tokens->first_line = wly_text_line_number(tokens->text);
    }
    const size_t kept = buffer->count;
    wly_bytes_add(buffer, bytes, length);
    memset(wly_bytes_room(buffer, sizeof(uint64_t)), ' ', sizeof(uint64_t));
    const char *end = buffer->items + buffer->count;
    while (end > buffer->items + kept && !wly_is_vcd_space(end[-1])) {
        end--;
    }
    tokens->at = buffer->items;
    tokens->end = end > buffer->items + kept ? end : buffer->items;
    return !tokens->has_failed;
}

bool wly_tokens_skip_section(struct wly_tokens *tokens)
{
    struct wly_token token;
    while (wly_token_next(tokens, &token)) {
        if (wly_token_is(token, "$end")) {
            return true;
        }
    }
    return false;
}

uint64_t wly_tokens_line(const struct wly_tokens *tokens)
{
    uint64_t line = tokens->first_line;
    for (const char *at = tokens->buffer.items; at && at + 1 < tokens->at; at++) {
        line += *at == '\n';
    }
    return line;
}
