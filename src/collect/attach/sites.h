/* Where probes go in an executable or a library.
 *
 * The kernel's return probes replace a return address. That ends a program that throws or switches
 * stacks, and hides its callers from unwinders. So only instructions are probed, and a call is
 * known by its *slot*, the place of its return address: the stack pointer is there at its first
 * instruction, at each tail call, and at the `ret` that ends it, in whatever function that is.
 *
 *     caller:  call f          CALLING          only if f may leave
 *              ...             LANDING
 *     f:       push %rbx       ENTRY
 *              ret             RETURN
 *              jmp g           GOING_ON         a tail call within the file
 *     g:       test %edi,%edi  PASSAGE
 *              ret             RETURN
 *              jmp *%rax       LEAVING          a tail call that cannot be followed
 */
#ifndef WLY_COLLECT_ATTACH_SITES_H
#define WLY_COLLECT_ATTACH_SITES_H

#include "base/names.h"
#include "collect/attach/wanted.h"

/* One instruction may have several, which take effect in this order. */
enum wly_site_role {
    WLY_LANDING = 1 << 0,
    WLY_ENTRY = 1 << 1,
    WLY_PASSAGE = 1 << 2,
    WLY_THROW = 1 << 3,
    WLY_CATCH = 1 << 4,
    WLY_CALLING = 1 << 5,
    WLY_GOING_ON = 1 << 6,
    WLY_LEAVING = 1 << 7,
    WLY_RETURN = 1 << 8,
    WLY_MARK = 1 << 9 /* a USDT probe */
};

/* `delete` calls a virtual destructor's deleting form, which calls the plain one or has a copy. */
enum wly_destructor {
    WLY_NO_DESTRUCTOR,
    WLY_PLAIN_DESTRUCTOR,
    WLY_DELETING_DESTRUCTOR
};

struct wly_site {
    uint64_t offset, semaphore_offset; /* in the file */
    uint32_t roles;
    uint32_t wanted;   /* of an entry or a mark */
    uint8_t condition; /* of a jump: x86's code plus 1, or 0 if it is always taken */
    uint8_t call_bytes;
    uint8_t destructor; /* of an entry; `id` is then the object, unless the user chose one */
    struct wly_fetch id;
};

/* What readers of the capture must be told, in one sentence. */
struct wly_notes {
    struct wly_names warnings;
    struct wly_names omissions; /* "what is missing; the remedy" */
};

/* Takes over `text`. */
static inline void wly_note(struct wly_names *sort, char *text)
{
    wly_names_add(sort, text);
    free(text);
}

static inline void wly_notes_free(struct wly_notes *notes)
{
    wly_names_free(&notes->warnings);
    wly_names_free(&notes->omissions);
}

struct wly_sites {
    WLY_ARRAY(struct wly_site) all;
};

/* What the files that were searched have in common. */
struct wly_search {
    const struct wly_wanteds *wanteds;
    uint32_t found;           /* a bit for each wanted one */
    struct wly_names leavers; /* the symbols of those that may leave by a tail call */
    struct wly_notes notes;
};

static inline void wly_search_free(struct wly_search *search)
{
    wly_names_free(&search->leavers);
    wly_notes_free(&search->notes);
}

struct wly_code;

/* NULL if this build can read code, else why not. */
extern const char *const wly_code_refusal;

/* Takes over `file`. NULL unless it is an executable or a library of this machine. */
struct wly_code *wly_code_open(int file, const char *path);
void wly_code_close(struct wly_code *code);

/* The sites of the wanted functions and USDT probes that it has. Fails if one cannot be probed. */
int wly_code_find(struct wly_code *code, struct wly_search *search, struct wly_sites *sites,
                  struct whylate_error *error);

/* Those of its calls to the leavers, and those at which C++ exceptions are thrown and caught. */
void wly_code_find_endings(struct wly_code *code, const struct wly_search *search,
                           struct wly_sites *sites);

/* Those around the call that returns to this offset, if that can be probed. */
void wly_code_find_caller(struct wly_code *code, uint64_t return_offset, struct wly_sites *sites);

/* For a file that does not define the function, but may have it from a header. */
void wly_code_note_inlining(struct wly_code *code, const char *name, struct wly_notes *notes);

/* For one that was not found: the names that it has of that sort. */
void wly_code_list_names(struct wly_code *code, bool of_usdt, struct wly_names *names);
size_t wly_code_count_inlined(struct wly_code *code, const char *name);

#endif
