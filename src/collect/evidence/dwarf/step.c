/* libdwfl's own unwinder falls back on frame pointers, which invents frames where there are none.
 * This one follows the tables, and stops where they do. */
#include <dwarf.h>

#include "collect/evidence/dwarf/inside.h"

#define MAX_DEPTH 8U

/* Those that a function keeps for its caller, unless the tables say where it put them. */
#if defined(__x86_64__)
#define KEPT_REGISTERS 0xF048U
#define ADDRESS_MASK UINT64_MAX
#else
#define KEPT_REGISTERS 0x7FF80000U
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* the rest may be a signature */
#endif

struct machine {
    const struct wly_thread_glimpse *glimpse;
    const struct wly_registers *registers;
    uint64_t frame_address;
    uint64_t values[MAX_DEPTH];
    size_t depth;
};

static bool load(const struct wly_thread_glimpse *glimpse, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - glimpse->registers.values[WLY_STACK_POINTER];
    if (offset > glimpse->stack_bytes || glimpse->stack_bytes - offset < sizeof *value) {
        return false;
    }
    memcpy(value, glimpse->stack + offset, sizeof *value);
    return true;
}

static bool push(struct machine *machine, uint64_t value)
{
    machine->values[machine->depth++ % MAX_DEPTH] = value;
    return machine->depth <= MAX_DEPTH;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    return number < WLY_REGISTERS && machine->registers->known >> number & 1 &&
           push(machine, machine->registers->values[number] + offset);
}

/* The few operations that compilers use for ordinary frames. */
static bool perform(struct machine *machine, const Dwarf_Op *operation)
{
    uint64_t *top = machine->depth ? &machine->values[machine->depth - 1] : NULL;
    if (operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31) {
        return push_register(machine, operation->atom - DW_OP_breg0, operation->number);
    }
    switch (operation->atom) {
    case DW_OP_bregx:
        return push_register(machine, operation->number, operation->number2);
    case DW_OP_regx:
        return push_register(machine, operation->number, 0);
    case DW_OP_call_frame_cfa:
        return push(machine, machine->frame_address);
    case DW_OP_plus_uconst:
        return top && (*top += operation->number, true);
    case DW_OP_deref:
        return top && load(machine->glimpse, *top, top);
    default:
        return operation->atom == DW_OP_stack_value;
    }
}

static bool evaluate(struct machine *machine, const Dwarf_Op *operations, size_t count,
                     uint64_t *result)
{
    machine->depth = 0;
    for (size_t i = 0; i < count; i++) {
        if (!perform(machine, &operations[i])) {
            return false;
        }
    }
    *result = machine->depth ? machine->values[machine->depth - 1] : 0;
    return machine->depth > 0;
}

static bool restore(struct machine *machine, Dwarf_Frame *rules, int number, uint64_t *value)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_frame_register(rules, number, room, &operations, &count) != 0) {
        return false;
    }
    if (!count) {
        bool is_unchanged = number < (int)WLY_REGISTERS &&
                            (machine->registers->known & KEPT_REGISTERS) >> number & 1;
        *value = is_unchanged ? machine->registers->values[number] : 0;
        return is_unchanged;
    }
    uint8_t last = operations[count - 1].atom;
    return evaluate(machine, operations, count, value) &&
           (last == DW_OP_stack_value || last == DW_OP_regx ||
            load(machine->glimpse, *value, value));
}

Dwarf_Frame *wly_object_rules(struct wly_object *object, uint64_t address)
{
    Dwarf_Frame *rules = wly_map_get_pointer(&object->rules, address, 0);
    if (!rules && object->unwinding &&
        dwarf_cfi_addrframe(object->unwinding, address, &rules) == 0) {
        if (object->rules.count == WLY_MAX_CACHED_ADDRESSES) {
            wly_object_forget(&object->rules);
        }
        wly_map_put(&object->rules, address, 0, (uintptr_t)rules);
    }
    return rules;
}

/* Returns whether it had to, and could. At a call the stack is aligned to 16 bytes, which accounts
 * for a push that only pads it. A page fault may come halfway through a prologue. */
static bool find_frame_pointer(struct wly_object *object, uint64_t address,
                               const struct wly_thread_glimpse *glimpse,
                               struct wly_registers *registers, uint64_t *callee)
{
    uint64_t bytes = 0;
    uint64_t top = registers->values[WLY_STACK_POINTER];
    bool is_at_a_call = top != glimpse->registers.values[WLY_STACK_POINTER];
    if (registers->known >> WLY_FRAME_POINTER & 1 || !(is_at_a_call || glimpse->is_in_a_call) ||
        !wly_counts_from_frame_pointer(wly_object_rules(object, address)) ||
        !wly_object_frame_bytes(object, address, &bytes, callee)) {
        return false;
    }
    registers->values[WLY_FRAME_POINTER] = top + bytes + (is_at_a_call ? bytes % 16 : 0);
    registers->known |= 1U << WLY_FRAME_POINTER;
    return true;
}

bool wly_object_step_out(struct wly_object *object, uint64_t address,
                         const struct wly_thread_glimpse *glimpse, struct wly_registers *registers)
{
    uint64_t callee = 0;
    bool is_by_prologue = find_frame_pointer(object, address, glimpse, registers, &callee);
    Dwarf_Frame *rules = wly_object_rules(object, address);
    struct machine machine = {.glimpse = glimpse, .registers = registers};
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    bool is_signal = false;
    int return_register = rules ? dwarf_frame_info(rules, NULL, NULL, &is_signal) : -1;
    struct wly_registers caller = {
        .known = 1U << WLY_STACK_POINTER, .is_unchecked = is_by_prologue, .callee = callee};
    if (return_register < 0 || is_signal || dwarf_frame_cfa(rules, &operations, &count) != 0 ||
        !evaluate(&machine, operations, count, &machine.frame_address) ||
        !restore(&machine, rules, return_register, &caller.pc)) {
        return false;
    }
    for (int number = 0; number < (int)WLY_REGISTERS; number++) {
        if (KEPT_REGISTERS >> number & 1 && number != return_register) {
            caller.known |= (uint32_t)restore(&machine, rules, number, &caller.values[number])
                            << number;
        }
    }
    caller.values[WLY_STACK_POINTER] = machine.frame_address;
    caller.pc &= ADDRESS_MASK;
    *registers = caller;
    return caller.pc != 0;
}
