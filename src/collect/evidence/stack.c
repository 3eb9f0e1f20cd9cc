#include "collect/evidence/stack.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "collect/mappings.h"

/* Past these, all is forgotten and read again as it is needed. */
#define MAX_PROCESSES 1024U
#define MAX_OBJECTS 256U

#define MAX_STACK_TEXT_BYTES 4096U

struct mapping {
    struct wly_mapping of;
    bool has_been_sought;
    struct wly_object *object;
    uint64_t bias;
};

struct process {
    WLY_ARRAY(struct mapping) mappings; /* of files and of the vDSO, ascending */
};

struct wly_programs {
    struct wly_map processes; /* by pid */
    struct wly_map objects;   /* by inode, and by device and time of change */
};

struct wly_programs *wly_programs_new(void)
{
    return wly_allocate(1, sizeof(struct wly_programs));
}

static void free_process(struct process *process)
{
    for (size_t i = 0; process && i < process->mappings.count; i++) {
        free(process->mappings.items[i].of.path);
    }
    if (process) {
        free(process->mappings.items);
    }
    free(process);
}

static void forget_all(struct wly_programs *programs)
{
    for (size_t i = 0; i < programs->processes.capacity; i++) {
        free_process((void *)(uintptr_t)programs->processes.slots[i].value);
    }
    for (size_t i = 0; i < programs->objects.capacity; i++) {
        wly_object_close((void *)(uintptr_t)programs->objects.slots[i].value);
    }
    wly_map_free(&programs->processes);
    wly_map_free(&programs->objects);
    *programs = (struct wly_programs){0};
}

void wly_programs_free(struct wly_programs *programs)
{
    forget_all(programs);
    free(programs);
}

void wly_programs_take_maps(struct wly_programs *programs, uint32_t pid, char *maps)
{
    if (!*maps) {
        return; /* it has just ended */
    }
    if (programs->processes.count >= MAX_PROCESSES || programs->objects.count >= MAX_OBJECTS) {
        forget_all(programs);
    }
    struct process *earlier = wly_map_get_pointer(&programs->processes, pid, 0);
    struct process *process = wly_allocate(1, sizeof *process);
    size_t at = 0;
    for (char *line; (line = strsep(&maps, "\n"));) {
        struct mapping mapping = {0};
        if (!wly_mapping_read(line, &mapping.of) || !mapping.of.is_code ||
            (!mapping.of.inode && strcmp(mapping.of.path, "[vdso]") != 0)) {
            continue;
        }
        while (earlier && at < earlier->mappings.count &&
               earlier->mappings.items[at].of.start < mapping.of.start) {
            at++;
        }
        /* The file may have been replaced since, and is then known only from before. */
        if (earlier && at < earlier->mappings.count &&
            memcmp(&earlier->mappings.items[at], &mapping, offsetof(struct mapping, of.path)) ==
                0) {
            mapping = earlier->mappings.items[at];
        }
        mapping.of.path = wly_copy_text(mapping.of.path);
        *WLY_APPEND(&process->mappings) = mapping;
    }
    free_process(earlier);
    wly_map_put(&programs->processes, pid, 0, (uintptr_t)process);
}

static void find_object(struct wly_programs *programs, uint32_t pid, struct mapping *mapping)
{
    mapping->has_been_sought = true;
    struct stat status = {0};
    int file = mapping->of.inode ? wly_mapping_open(pid, &mapping->of, &status) : -1;
    if (mapping->of.inode && file < 0) {
        return;
    }
    uint64_t version = mapping->of.device ^ ((uint64_t)status.st_mtim.tv_sec * WLY_NS_PER_SECOND +
                                             (uint64_t)status.st_mtim.tv_nsec);
    struct wly_object *object = wly_map_get_pointer(&programs->objects, mapping->of.inode, version);
    if (object && file >= 0) {
        close(file);
    } else if (!object && (object = wly_object_open(file, mapping->of.path))) {
        wly_map_put(&programs->objects, mapping->of.inode, version, (uintptr_t)object);
    }
    if (object && wly_object_bias(object, mapping->of.start, mapping->of.offset, &mapping->bias)) {
        mapping->object = object;
    }
}

/* The last mapping of code that starts at or before the address. Its data follows it. */
static struct mapping *mapping_before(struct wly_programs *programs, uint32_t pid, uint64_t address)
{
    struct process *process = wly_map_get_pointer(&programs->processes, pid, 0);
    size_t low = 0;
    for (size_t high = process ? process->mappings.count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (process->mappings.items[middle].of.start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    struct mapping *mapping = low ? &process->mappings.items[low - 1] : NULL;
    if (mapping && !mapping->has_been_sought) {
        find_object(programs, pid, mapping);
    }
    return mapping && mapping->object ? mapping : NULL;
}

char *wly_programs_variable_at(struct wly_programs *programs, uint32_t pid, uint64_t address)
{
    const struct mapping *mapping = mapping_before(programs, pid, address);
    return mapping ? wly_object_variable(mapping->object, address - mapping->bias) : NULL;
}

void wly_stack_unwind(struct wly_programs *programs, uint32_t pid,
                      const struct wly_thread_glimpse *glimpse, struct wly_stack *stack)
{
    struct wly_registers registers = glimpse->registers;
    stack->count = 0;
    /* An address to return to may lie in the next function, or on the next line. */
    uint64_t back = glimpse->is_in_a_call;
    while (stack->count < WLY_MAX_FRAMES) {
        uint64_t pc = registers.pc - back;
        const struct mapping *mapping = mapping_before(programs, pid, pc);
        stack->leaves_the_maps = !mapping || pc >= mapping->of.end;
        if (!mapping || stack->leaves_the_maps ||
            (registers.is_unchecked &&
             !wly_object_follows_a_call(mapping->object, registers.pc - mapping->bias,
                                        registers.callee))) {
            return;
        }
        size_t count = 0;
        const struct wly_stack_frame *frames =
            wly_object_frames(mapping->object, pc - mapping->bias, &count);
        for (size_t i = 0; i < count && stack->count < WLY_MAX_FRAMES; i++) {
            stack->frames[stack->count++] = frames[i];
        }
        if (!wly_object_step_out(mapping->object, pc - mapping->bias, glimpse, &registers)) {
            return;
        }
        back = 1;
    }
}

const struct wly_stack_frame *wly_stack_own_frame(const struct wly_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (!stack->frames[i].is_runtime) {
            return &stack->frames[i];
        }
    }
    return NULL;
}

bool wly_stack_is_in(const struct wly_stack *stack, const char *part)
{
    for (size_t i = 0; i < stack->count && stack->frames[i].is_runtime; i++) {
        if (stack->frames[i].function && strstr(stack->frames[i].function, part)) {
            return true;
        }
    }
    return false;
}

static char *word_frame(const struct wly_stack_frame *frame)
{
    if (!frame->function) {
        return wly_format_text("%s+0x%" PRIx64, frame->object, frame->address);
    }
    return frame->file
               ? wly_format_text("%.200s (%s:%u)", frame->function, frame->file, frame->line)
               : wly_format_text("%.200s", frame->function);
}

/* If it grows too long, the outer frames are left out. */
char *wly_stack_text(const struct wly_stack *stack)
{
    char *text = wly_copy_text("");
    for (size_t i = 0; i < stack->count && strlen(text) < MAX_STACK_TEXT_BYTES; i++) {
        if (!stack->frames[i].is_runtime) {
            char *frame = word_frame(&stack->frames[i]);
            for (char *at = frame; (at = strchr(at, ';'));) {
                *at = ',';
            }
            char *longer = wly_format_text("%s%s%s", frame, *text ? ";" : "", text);
            free(frame);
            free(text);
            text = longer;
        }
    }
    return text;
}
