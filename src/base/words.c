/* Names, taken word by word. */
#include "base/words.h"

#include <ctype.h>
#include <string.h>

int wly_word_index(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (int index = 0; *list; index++) {
        size_t listed = (size_t)(strchrnul(list, ' ') - list);
        if (listed == length && strncasecmp(list, word, length) == 0) {
            return index;
        }
        list += listed + (list[listed] == ' ');
    }
    return -1;
}

bool wly_is_one_of(const char *word, const char *list)
{
    return wly_word_index(word, list) >= 0;
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || (c & 0x80);
}

bool wly_names_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (*a && !is_word_byte(*a)) {
            a++;
        }
        while (*b && !is_word_byte(*b)) {
            b++;
        }
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b)) {
            return !*a && !*b;
        }
    }
}

/* At punctuation, before a capital in camelCase, and before digits, which are left out. A name
 * with too many words keeps its last, which says most. */
void wly_words_split(const char *name, struct wly_name_words *words)
{
    words->count = 0;
    size_t length = 0;
    for (const char *at = name; *at; at++) {
        if (!is_word_byte(*at) || isdigit((unsigned char)*at)) {
            length = 0;
            continue;
        }
        if (!length || (isupper((unsigned char)*at) && islower((unsigned char)at[-1]))) {
            words->count += words->count < WLY_MAX_WORDS;
            length = 0;
        }
        char *word = words->items[words->count - 1];
        if (length + 1 < WLY_MAX_WORD_BYTES) {
            word[length++] = *at;
            word[length] = '\0';
        }
    }
}

bool wly_words_have(const struct wly_name_words *words, const char *list)
{
    for (int i = 0; i < words->count; i++) {
        if (wly_is_one_of(words->items[i], list)) {
            return true;
        }
    }
    return false;
}

bool wly_name_has_word(const char *name, const char *list)
{
    struct wly_name_words words;
    wly_words_split(name, &words);
    return wly_words_have(&words, list);
}

/* The bytes before a name's last word. */
static size_t stem_bytes(const char *name)
{
    struct wly_name_words words;
    wly_words_split(name, &words);
    size_t at = strlen(name);
    const char *last = words.count ? words.items[words.count - 1] : "";
    while (at && strncmp(name + at, last, strlen(last)) != 0) {
        at--;
    }
    return at;
}

bool wly_names_differ_in_unit(const char *a, const char *b)
{
    return stem_bytes(a) == stem_bytes(b) && strncasecmp(a, b, stem_bytes(a)) == 0;
}
