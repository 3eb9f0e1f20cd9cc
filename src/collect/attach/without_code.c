/* Stands in for the files in code/. */
#include "collect/attach/sites.h"

#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifdef __x86_64__
const char *const wly_code_refusal = "this whylate was built without libdw or Zydis; install "
                                     "libdw-dev and libzydis-dev, and build it again";
#else
const char *const wly_code_refusal =
    "whylate can find the ends of a function in x86-64 code only, and this host has other code; "
    "use --sockets for a server, or the probe macros, to which -p adds the causes";
#endif

struct wly_code *wly_code_open(int file, const char *path)
{
    close(file);
    return NULL;
}

void wly_code_close(struct wly_code *code)
{
}

int wly_code_find(struct wly_code *code, struct wly_search *search, struct wly_sites *sites,
                  struct whylate_error *error)
{
    return 0;
}

void wly_code_find_endings(struct wly_code *code, const struct wly_search *search,
                           struct wly_sites *sites)
{
}

void wly_code_find_caller(struct wly_code *code, uint64_t return_offset, struct wly_sites *sites)
{
}

void wly_code_note_inlining(struct wly_code *code, const char *name, struct wly_notes *notes)
{
}

void wly_code_list_names(struct wly_code *code, bool of_usdt, struct wly_names *names)
{
}

size_t wly_code_count_inlined(struct wly_code *code, const char *name)
{
    return 0;
}
