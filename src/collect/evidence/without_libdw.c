/* Stands in for the files in dwarf/. Waits still get their call and their file. */
#include "collect/evidence/object.h"

#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

const bool wly_objects_can_be_read = false;

struct wly_object *wly_object_open(int file, const char *path)
{
    if (file >= 0) {
        close(file);
    }
    return NULL;
}

void wly_object_close(struct wly_object *object)
{
}

bool wly_object_bias(const struct wly_object *object, uint64_t start, uint64_t offset,
                     uint64_t *bias)
{
    return false;
}

bool wly_object_step_out(struct wly_object *object, uint64_t address,
                         const struct wly_thread_glimpse *glimpse, struct wly_registers *registers)
{
    return false;
}

bool wly_object_follows_a_call(const struct wly_object *object, uint64_t address, uint64_t callee)
{
    return false;
}

const struct wly_stack_frame *wly_object_frames(struct wly_object *object, uint64_t address,
                                                size_t *count)
{
    return NULL;
}

char *wly_object_variable(struct wly_object *object, uint64_t address)
{
    return NULL;
}
