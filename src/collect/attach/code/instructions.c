/* A function's instructions, as far as they matter to probes. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "collect/attach/code/inside.h"

#define MAX_PASSED 16U

/* Compilers put a few other instructions between a jump table's addition and its jump. */
#define TABLE_JUMP_REACH 6U

struct decoded {
    ZydisDecodedInstruction it;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct sweep {
    struct wly_code *code;
    struct wly_extent extent;
    ZydisRegister sum; /* what the latest addition of two registers wrote, */
    size_t sum_index;  /* and that instruction */
    bool takes_own_address, jumps_by_register;
};

static bool is_inside(struct wly_extent extent, uint64_t address)
{
    return address >= extent.start && address < extent.end;
}

/* The kernel refuses these prefixes. It takes a vector instruction's opcode for that of a one-byte
 * instruction, and so has emulated some as jumps. */
static bool can_be_probed(const ZydisDecodedInstruction *it)
{
    static const uint8_t refused[] = {0x26, 0x2E, 0x36, 0x3E, 0xF0};
    for (unsigned i = 0; i < it->raw.prefix_count; i++) {
        if (memchr(refused, it->raw.prefixes[i].value, sizeof refused)) {
            return false;
        }
    }
    return it->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           it->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
           it->meta.category != ZYDIS_CATEGORY_SYSCALL && it->mnemonic != ZYDIS_MNEMONIC_UD2 &&
           it->mnemonic != ZYDIS_MNEMONIC_HLT && it->mnemonic != ZYDIS_MNEMONIC_XBEGIN;
}

static bool can_be_passed(const struct decoded *decoded)
{
    for (unsigned i = 0; i < decoded->it.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        ZydisRegisterClass sort = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                                      ? ZydisRegisterGetClass(operand->reg.value)
                                      : ZYDIS_REGCLASS_INVALID;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            ((sort >= ZYDIS_REGCLASS_GPR8 && sort <= ZYDIS_REGCLASS_GPR64) ||
             sort == ZYDIS_REGCLASS_IP)) {
            return false;
        }
    }
    return true;
}

/* No compiler emits these, so they are data that merely decodes. */
static bool is_implausible(const ZydisDecodedInstruction *it)
{
    return (it->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED && it->mnemonic != ZYDIS_MNEMONIC_HLT) ||
           it->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           it->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

/* A switch: `add %rdx,%rax; jmp *%rax`, or `jmp *table(,%rax,8)` with the table's cases inside. */
static bool jumps_by_table(struct sweep *sweep, const struct decoded *decoded, size_t index)
{
    const ZydisDecodedOperand *operand = decoded->operands;
    if (decoded->it.attributes & ZYDIS_ATTRIB_HAS_NOTRACK) {
        return true;
    }
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        return operand->reg.value == sweep->sum && index - sweep->sum_index <= TABLE_JUMP_REACH;
    }
    size_t bytes = 0;
    const uint8_t *table =
        operand->mem.base == ZYDIS_REGISTER_NONE
            ? wly_code_bytes(sweep->code, (uint64_t)operand->mem.disp.value, &bytes)
            : NULL;
    uint64_t first_case = 0;
    if (table && bytes >= sizeof first_case) {
        memcpy(&first_case, table, sizeof first_case);
    }
    return first_case != sweep->extent.start && is_inside(sweep->extent, first_case);
}

static void note_flow(struct sweep *sweep, const struct decoded *decoded, size_t index,
                      struct wly_instruction *instruction)
{
    const ZydisDecodedInstruction *it = &decoded->it;
    const ZydisDecodedOperand *first = decoded->operands;
    bool is_direct = it->operand_count_visible && first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                     first->imm.is_relative;
    if (is_direct) {
        instruction->target = instruction->address + it->length + first->imm.value.u;
    }
    if (it->mnemonic == ZYDIS_MNEMONIC_RET) {
        instruction->flow = WLY_RETURNS;
    } else if (it->mnemonic == ZYDIS_MNEMONIC_CALL) {
        instruction->flow = WLY_CALLS;
    } else if (is_direct) {
        instruction->flow = WLY_JUMPS;
        bool tests_flags = (it->opcode & 0xF0) == (it->opcode_map ? 0x80 : 0x70);
        instruction->condition = tests_flags ? (it->opcode & 0x0F) + 1 : 0;
        instruction->can_be_probed &= tests_flags || it->mnemonic == ZYDIS_MNEMONIC_JMP;
    } else if (it->mnemonic == ZYDIS_MNEMONIC_JMP) {
        sweep->jumps_by_register = true;
        instruction->flow =
            jumps_by_table(sweep, decoded, index) ? WLY_FLOWS_ON : WLY_JUMPS_ANYWHERE;
    } else if (it->operand_count_visible && first->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        bool is_sum = it->mnemonic == ZYDIS_MNEMONIC_ADD &&
                      decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
        if (is_sum) {
            sweep->sum = first->reg.value;
            sweep->sum_index = index;
        } else if (first->reg.value == sweep->sum) {
            sweep->sum = ZYDIS_REGISTER_NONE;
        }
    }
}

/* Returns false if it reads the function's own bytes, which are then data. */
static bool note_references(struct sweep *sweep, const struct decoded *decoded, uint64_t next)
{
    for (unsigned i = 0; i < decoded->it.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_RIP) {
            continue;
        }
        uint64_t address = next + (uint64_t)operand->mem.disp.value;
        if (address != sweep->extent.start && address != next &&
            is_inside(sweep->extent, address)) {
            sweep->takes_own_address = true;
            return decoded->it.mnemonic == ZYDIS_MNEMONIC_LEA;
        }
    }
    return true;
}

const struct wly_instruction *wly_instruction_at(const struct wly_instructions *instructions,
                                                 uint64_t address)
{
    for (size_t low = 0, high = instructions->all.count; low < high;) {
        const struct wly_instruction *middle = &instructions->all.items[low + (high - low) / 2];
        if (middle->address == address) {
            return middle;
        }
        if (middle->address < address) {
            low += (high - low) / 2 + 1;
        } else {
            high = low + (high - low) / 2;
        }
    }
    return NULL;
}

const struct wly_instruction *wly_instruction_to_probe(const struct wly_instructions *instructions,
                                                       uint64_t address)
{
    const struct wly_instruction *at = wly_instruction_at(instructions, address);
    for (unsigned passed = 0; at && !at->can_be_probed; passed++) {
        at = at->can_be_passed && passed < MAX_PASSED
                 ? wly_instruction_at(instructions, at->address + at->length)
                 : NULL;
    }
    return at;
}

/* One may also jump over a `lock` prefix. */
static bool jumps_meet_instructions(const struct wly_instructions *instructions,
                                    struct wly_extent extent, const uint8_t *bytes)
{
    for (size_t i = 0; i < instructions->all.count; i++) {
        uint64_t target = instructions->all.items[i].target;
        if (is_inside(extent, target) && !wly_instruction_at(instructions, target) &&
            !(wly_instruction_at(instructions, target - 1) &&
              bytes[target - 1 - extent.start] == 0xF0)) {
            return false;
        }
    }
    return true;
}

bool wly_code_decode(struct wly_code *code, struct wly_extent extent,
                     struct wly_instructions *instructions)
{
    size_t available = 0;
    uint64_t offset;
    const uint8_t *bytes = wly_code_bytes(code, extent.start, &available);
    instructions->all.count = 0;
    if (!bytes || extent.end <= extent.start || extent.end - extent.start > available ||
        !wly_code_offset(code, extent.start, &offset)) {
        return false;
    }
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct sweep sweep = {.code = code, .extent = extent};
    struct decoded decoded;
    for (uint64_t at = extent.start; at < extent.end; at += decoded.it.length) {
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes + (at - extent.start),
                                                 extent.end - at, &decoded.it, decoded.operands)) ||
            is_implausible(&decoded.it) ||
            !note_references(&sweep, &decoded, at + decoded.it.length)) {
            return false;
        }
        struct wly_instruction *instruction = WLY_APPEND(&instructions->all);
        *instruction = (struct wly_instruction){.address = at,
                                                .length = decoded.it.length,
                                                .can_be_probed = can_be_probed(&decoded.it),
                                                .can_be_passed = can_be_passed(&decoded)};
        note_flow(&sweep, &decoded, instructions->all.count, instruction);
    }
    /* An address within itself is a label for a computed goto, or else that of a table. */
    return (!sweep.takes_own_address || sweep.jumps_by_register) &&
           jumps_meet_instructions(instructions, extent, bytes);
}
