/* A VCD as the words between its white space. */
#ifndef WLY_IMPORT_VCD_TOKENS_H
#define WLY_IMPORT_VCD_TOKENS_H

#include "base/bytes.h"
#include "base/text.h"

struct wly_token {
    const char *text; /* not terminated; it lasts until more of the file is read */
    size_t length;
};

/* Set `text`, `path` and `error`, and leave the rest zero. */
struct wly_tokens {
    struct wly_text *text;
    const char *path;
    struct whylate_error *error;
    struct wly_bytes buffer;
    const char *at, *end; /* whole words lie between these, and the last byte is white space */
    uint64_t first_line;  /* of the buffer */
    bool has_failed;
    bool has_ended;
    bool lacks_last_end; /* the word last given ends the file, so it may be cut short */
};

/* Returns false at the end, or on failure. */
bool wly_tokens_refill(struct wly_tokens *tokens);

static inline bool wly_is_vcd_space(char byte)
{
    return (unsigned char)byte <= ' ';
}

/* Whether the next word is at hand, so that taking it leaves the last one as it is. */
static inline bool wly_token_is_at_hand(struct wly_tokens *tokens)
{
    while (tokens->at != tokens->end && wly_is_vcd_space(*tokens->at)) {
        tokens->at++;
    }
    return tokens->at != tokens->end;
}

/* The first white space from `at` on. The buffer has room to read a word past it. */
static inline const char *wly_find_vcd_space(const char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        const uint64_t spaces = (word - 0x2121212121212121U) & ~word & 0x8080808080808080U;
        if (spaces) {
            return at + __builtin_ctzll(spaces) / 8;
        }
    }
}

static inline bool wly_token_next(struct wly_tokens *tokens, struct wly_token *token)
{
    while (!wly_token_is_at_hand(tokens)) {
        if (!wly_tokens_refill(tokens)) {
            return false;
        }
    }
    const char *space = wly_find_vcd_space(tokens->at);
    *token = (struct wly_token){tokens->at, (size_t)(space - tokens->at)};
    tokens->at = space + 1;
    return true;
}

static inline bool wly_token_is(struct wly_token token, const char *word)
{
    return token.length == strlen(word) && strncasecmp(token.text, word, token.length) == 0;
}

/* Reads past the next $end. Returns false if there is none. */
bool wly_tokens_skip_section(struct wly_tokens *tokens);

/* Of the word last given. It counts, so it is for messages only. */
uint64_t wly_tokens_line(const struct wly_tokens *tokens);

#endif
