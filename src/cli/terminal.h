/* Printing for people: text from a trace is made harmless, lines are wrapped, and columns
 * are aligned. */
#ifndef WLY_CLI_TERMINAL_H
#define WLY_CLI_TERMINAL_H

#include <stdio.h>

#include "base/harmless.h"
#include "base/memory.h"

/* 100 columns, or fewer in a narrower terminal, or as many as COLUMNS says. */
int wly_terminal_width(void);

/* Of the text as a terminal shows it. */
int wly_text_columns(const char *text);

/* As wly_print(), for whole lines. One that is too long goes on in lines that are indented, so no
 * name from a trace can pass for a line of its own. */
void wly_say(FILE *file, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same for several lines that were put together by wly_print(). */
void wly_say_lines(FILE *file, const char *text);

/* Start with {.alignment = "lrr"}: a letter for each column, for left or right. Where a table is
 * too wide, the cells of 'l' columns, and then those of 'r' ones, take several lines; 'k' is for
 * the left too, but keeps them whole. */
struct wly_columns {
    const char *alignment;
    WLY_ARRAY(char *) cells;
};

/* Adds the next cell. A row ends after its last column. */
void wly_cell(struct wly_columns *columns, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds a row of titles, separated by '|'. */
void wly_titles(struct wly_columns *columns, const char *titles);

/* What the other columns leave it. */
size_t wly_room_for_first_column(const struct wly_columns *columns);

/* Prints the rows, indented, and frees them. */
void wly_print_columns(struct wly_columns *columns, FILE *file);

void wly_clear_columns(struct wly_columns *columns);

/* Quoted if need be, for a command that the user may paste. It holds no control character. */
struct wly_shell_word {
    char text[8192];
};
struct wly_shell_word wly_shell_word(const char *text);

#endif
