#include "format/pattern.h"

#include <string.h>

bool wly_patterns_next(const char **patterns, struct wly_glob *glob)
{
    const char *at = *patterns ? *patterns + strspn(*patterns, ", ") : "";
    if (!*at) {
        return false;
    }
    glob->leaves_out = *at == '!';
    glob->text = at + glob->leaves_out;
    glob->length = 0;
    for (at = glob->text; *at && *at != ','; at++) {
        bool is_escape = at[0] == '\\' && at[1];
        at += is_escape;
        if (is_escape || *at != ' ') {
            glob->length = (size_t)(at + 1 - glob->text);
        }
    }
    *patterns = at;
    return true;
}

/* On a mismatch only the latest star takes one more byte, so the time is at most quadratic. */
bool wly_glob_matches(const struct wly_glob *glob, const char *name)
{
    const char *at = glob->text;
    const char *end = at + glob->length;
    const char *after_star = NULL;
    const char *name_at_star = NULL;
    while (*name) {
        bool is_escape = at + 1 < end && *at == '\\';
        if (at < end && *at == '*') {
            after_star = ++at;
            name_at_star = name;
        } else if (at < end && (*at == '?' || at[is_escape] == *name)) {
            at += 1 + is_escape;
            name++;
        } else if (after_star) {
            at = after_star;
            name = ++name_at_star;
        } else {
            return false;
        }
    }
    while (at < end && *at == '*') {
        at++;
    }
    return at == end;
}

bool wly_patterns_match(const char *patterns, const char *name)
{
    bool matches = true;
    struct wly_glob glob;
    for (bool is_first = true; wly_patterns_next(&patterns, &glob); is_first = false) {
        if (is_first) {
            matches = glob.leaves_out;
        }
        if (wly_glob_matches(&glob, name)) {
            matches = !glob.leaves_out;
        }
    }
    return matches;
}
