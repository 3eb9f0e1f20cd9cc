/* What a command's file says about whether it can be recorded. */
#ifndef WLY_COLLECT_EXECUTABLE_H
#define WLY_COLLECT_EXECUTABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum wly_linkage {
    WLY_LINKAGE_USUAL, /* or a script, or anything that cannot be read */
    WLY_LINKAGE_STATIC,
    WLY_LINKAGE_GO,
    WLY_LINKAGE_FOREIGN /* 32-bit, or for another C library */
};

enum wly_linkage wly_linkage_of(const uint8_t *bytes, size_t count);
enum wly_linkage wly_linkage_of_file(const char *path);

/* The file that a shell would run for `word`, or NULL. The caller frees it. */
char *wly_find_command(const char *word);

/* Whether it is set-user-id or the like for the calling user. */
bool wly_gains_privileges(const char *path);

#endif
