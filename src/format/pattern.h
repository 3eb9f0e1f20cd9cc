/* Patterns of names, as writers and readers both understand them: globs between commas.
 *
 * "*" is any text, "?" is one byte, and "\" takes the next character as it is. A glob that starts
 * with "!" leaves out, and the last glob that matches decides. If the first glob leaves out, all
 * else is in. Nothing here allocates, so it may run in a signal handler.
 */
#ifndef WLY_FORMAT_PATTERN_H
#define WLY_FORMAT_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

struct wly_glob {
    const char *text; /* not terminated */
    size_t length;
    bool leaves_out;
};

/* Takes the next glob from `*patterns`. Returns false after the last. */
bool wly_patterns_next(const char **patterns, struct wly_glob *glob);

bool wly_glob_matches(const struct wly_glob *glob, const char *name);

/* NULL, and patterns without a glob, match every name. */
bool wly_patterns_match(const char *patterns, const char *name);

#endif
