/* The collector's readings of what a program and the kernel show it: any bytes as a process's maps,
 * as /proc/stat, and as the stack of a thread that is in this very function. */
#include <unistd.h>

#include "collect/evidence/stack.h"
#include "collect/evidence/steal.h"
#include "collect/proc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct wly_programs *programs;
    static struct wly_thread_glimpse glimpse;
    uint32_t pid = (uint32_t)getpid();
    if (!programs) {
        programs = wly_programs_new();
        char *own = wly_read_whole_text("/proc/self/maps");
        wly_programs_take_maps(programs, pid, own);
        free(own);
    }
    char *text = wly_format_text("%.*s", (int)size, size ? (const char *)data : "");
    wly_stolen_ns("", text, 0);
    wly_programs_take_maps(programs, 0, text);
    free(text);

    glimpse.stack_bytes = WLY_MIN(size, sizeof glimpse.stack);
    memcpy(glimpse.stack, size ? data : (const uint8_t *)"", glimpse.stack_bytes);
    glimpse.registers.known = UINT32_MAX;
    const uint32_t pids[] = {0, pid};
    for (size_t i = 0; i < WLY_COUNT_OF(pids); i++) {
        struct wly_stack stack;
        glimpse.registers.pc = (uintptr_t)LLVMFuzzerTestOneInput + size % 256;
        wly_stack_unwind(programs, pids[i], &glimpse, &stack);
        free(wly_stack_text(&stack));
    }
    return 0;
}
