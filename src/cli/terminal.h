/* Printing for people: text from a trace is made harmless, and columns are aligned. */
#ifndef WLY_CLI_TERMINAL_H
#define WLY_CLI_TERMINAL_H

#include <stdio.h>

#include "base/harmless.h"
#include "base/memory.h"

/* Start with {.alignment = "lrr"}: a letter for each column, for left or right. */
struct wly_columns {
    const char *alignment;
    WLY_ARRAY(char *) cells;
};

/* Adds the next cell. A row ends after its last column. */
void wly_cell(struct wly_columns *columns, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds a row of titles, separated by '|'. */
void wly_titles(struct wly_columns *columns, const char *titles);

/* Prints the rows, indented, and frees them. */
void wly_print_columns(struct wly_columns *columns, FILE *file);

void wly_clear_columns(struct wly_columns *columns);

/* Quoted if need be, for a command that the user may paste. */
struct wly_shell_word {
    char text[1024];
};
struct wly_shell_word wly_shell_word(const char *text);

#endif
