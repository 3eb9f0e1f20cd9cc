/* Writing manual pages in roff, and completion for fish, from tables of flags. */
#ifndef WLY_BASE_MANUAL_H
#define WLY_BASE_MANUAL_H

#include <stdbool.h>
#include <stdio.h>

#include "base/option.h"

void wly_manual_head(FILE *file, const char *page, const char *version, const char *summary);

/* `text` is escaped; `before` and `after` are roff. */
void wly_manual_line(FILE *file, const char *before, const char *text, const char *after);

/* The last of `options` has no name. */
void wly_manual_options(FILE *file, const struct wly_option *options);
void wly_manual_examples(FILE *file, const char *lines);

/* Each ends a `complete` command on the standard output. */
void wly_print_fish_description(const char *text);
void wly_print_fish_option(const struct wly_option *option);

/* zsh takes bash's completion. Returns false if the shell is none of the three. */
bool wly_print_completion(const char *shell, void (*print_bash)(void), void (*print_fish)(void));

#endif
