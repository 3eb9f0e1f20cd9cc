/* The executables and libraries in which names are sought. */
#ifndef WLY_COLLECT_ATTACH_FILES_H
#define WLY_COLLECT_ATTACH_FILES_H

#include "collect/attach/sites.h"

struct wly_code_file {
    char *path;
    int file;
    struct wly_code *code;
    struct wly_sites sites; /* that are still to be defined */
    bool is_named;          /* by the user, and not merely needed by such a one */
    struct wly_map callers; /* that have been probed, by their offset */
};

struct wly_code_files {
    WLY_ARRAY(struct wly_code_file *) all;
    struct wly_map by_identity;
};

/* Takes over `file`. Returns the one that is known already, or a new last one; NULL if it has no
 * code. */
struct wly_code_file *wly_code_files_add(struct wly_code_files *files, int file, const char *path);

/* The same, but NULL if it is known. */
struct wly_code_file *wly_code_files_add_new(struct wly_code_files *files, int file,
                                             const char *path);

/* Those that a word of a command line would run, with their libraries. False if it names none. */
bool wly_code_files_add_command(struct wly_code_files *files, const char *word, bool searches_path);
void wly_code_files_add_mapped(struct wly_code_files *files, uint32_t pid);

/* Frees what has been read of it. It stays known, and is read again if it is added again. */
void wly_code_file_rest(struct wly_code_file *file);
void wly_code_files_free(struct wly_code_files *files);

/* Finds the sites in all. Fails unless every name is there. */
int wly_code_files_search(struct wly_code_files *files, struct wly_search *search,
                          const char *program, struct whylate_error *error);

#endif
