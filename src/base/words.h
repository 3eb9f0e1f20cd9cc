/* Names, taken word by word. */
#ifndef WLY_BASE_WORDS_H
#define WLY_BASE_WORDS_H

#include <stdbool.h>

#define WLY_MAX_WORDS 16
#define WLY_MAX_WORD_BYTES 24

struct wly_name_words {
    char items[WLY_MAX_WORDS][WLY_MAX_WORD_BYTES];
    int count;
};

void wly_words_split(const char *name, struct wly_name_words *words);
bool wly_words_have(const struct wly_name_words *words, const char *list);

/* The place of `word`, in any letter case, in `list`, whose words are parted by blanks; or -1. */
int wly_word_index(const char *word, const char *list);
bool wly_is_one_of(const char *word, const char *list);

/* Whether one of the words of a name such as "net.txDone" is in `list`. */
bool wly_name_has_word(const char *name, const char *list);

/* Whether two names differ only in letter case, blanks and punctuation. */
bool wly_names_alike(const char *a, const char *b);

/* Whether two names are the same up to their last words, as "stamp.sec" and "stamp.nanosec" are. */
bool wly_names_differ_in_unit(const char *a, const char *b);

#endif
