/* One executable or library, read with libdw: how to unwind its frames, and what they are called.
 * Addresses are the file's own, before it is loaded anywhere. */
#ifndef WLY_COLLECT_EVIDENCE_OBJECT_H
#define WLY_COLLECT_EVIDENCE_OBJECT_H

#include "collect/evidence/glimpse.h"

/* Its texts last as long as the object. */
struct wly_stack_frame {
    const char *function, *file; /* NULL if unknown */
    uint32_t line;
    bool is_runtime; /* of the C or C++ library, or of whylate */
    const char *object;
    uint64_t address;
};

struct wly_object;

/* False in a build without libdw, where no object opens. */
extern const bool wly_objects_can_be_read;

/* `path` is the process's own name for the file, next to which separate symbols may lie. With a
 * `file` of -1 it is the kernel's vDSO. Takes over `file`. NULL if it is no ELF file. */
struct wly_object *wly_object_open(int file, const char *path);
void wly_object_close(struct wly_object *object);

/* What to take from the addresses of a mapping of code to get the file's own. */
bool wly_object_bias(const struct wly_object *object, uint64_t start, uint64_t offset,
                     uint64_t *bias);

/* Replaces the registers with the caller's, by the file's unwinding tables. False if those do not
 * say, or need a register or a part of the stack that is not there. */
bool wly_object_step_out(struct wly_object *object, uint64_t address,
                         const struct wly_thread_glimpse *glimpse, struct wly_registers *registers);

/* With a `callee` of 0, any call will do. */
bool wly_object_follows_a_call(const struct wly_object *object, uint64_t address, uint64_t callee);

/* At least one, innermost first; all but the last are inlined. */
const struct wly_stack_frame *wly_object_frames(struct wly_object *object, uint64_t address,
                                                size_t *count);

/* The static variable that holds the address, or NULL. The caller frees it. */
char *wly_object_variable(struct wly_object *object, uint64_t address);

#endif
