/* A progress line on standard error. It shows only in a program that asks for it, only on a
 * terminal, and only once the work has taken half a second. */
#ifndef WLY_BASE_PROGRESS_H
#define WLY_BASE_PROGRESS_H

#include <stdbool.h>

/* For the command's main(), and for a command that prints to the terminal while it reads. */
void wly_progress_enable(bool enabled);

/* Cheap enough for every batch. `fraction` is from 0 to 1, or negative if it is not known. */
void wly_progress_show(const char *path, double fraction);

/* Erases the line. Call it when the work ends, and before printing anything. */
void wly_progress_clear(void);

#endif
