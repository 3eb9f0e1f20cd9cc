/* From a glimpse to the frames of its stack, through the files that the process has mapped. */
#ifndef WLY_COLLECT_EVIDENCE_STACK_H
#define WLY_COLLECT_EVIDENCE_STACK_H

#include "collect/evidence/object.h"

#define WLY_MAX_FRAMES 64U

/* Innermost first. It ends where the next frame would be a guess. */
struct wly_stack {
    struct wly_stack_frame frames[WLY_MAX_FRAMES];
    size_t count;
    bool leaves_the_maps; /* into a library that is new, or code that was generated */
};

struct wly_programs;

struct wly_programs *wly_programs_new(void);
void wly_programs_free(struct wly_programs *programs);

/* `maps` is the text of /proc/PID/maps, and is cut up. Earlier stacks' texts may go. */
void wly_programs_take_maps(struct wly_programs *programs, uint32_t pid, char *maps);

/* NULL unless the address is in a static variable. The caller frees it. */
char *wly_programs_variable_at(struct wly_programs *programs, uint32_t pid, uint64_t address);

void wly_stack_unwind(struct wly_programs *programs, uint32_t pid,
                      const struct wly_thread_glimpse *glimpse, struct wly_stack *stack);

/* The innermost frame of the program's own, or NULL. */
const struct wly_stack_frame *wly_stack_own_frame(const struct wly_stack *stack);

/* Whether the name of a function within that frame's call contains `part`. */
bool wly_stack_is_in(const struct wly_stack *stack, const char *part);

/* The program's own frames, as evidence holds them. The caller frees it. */
char *wly_stack_text(const struct wly_stack *stack);

#endif
