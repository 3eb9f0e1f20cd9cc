/* A blocked thread shows only its stack pointer. The tables of a function that keeps a frame
 * pointer count from that instead, and do not say how large its frame is. Its prologue does:
 *
 *     push %rbp; mov %rsp,%rbp       the tables confirm this,
 *     push %r12; push %rbx           and give these
 *     sub $0x28,%rsp                 so %rbp is 16 + 0x28 above %rsp
 *
 * Code is searched for these bytes, not decoded. So anything that looks like another change of the
 * stack pointer is a reason to give up, and the result must lead to the end of a call. What may go
 * unnoticed is two or four pushed arguments. The word then taken for the return address is a saved
 * register; or, in a function that saves few, a variable, which may still hold an old return
 * address. There the call must be one of this very function. */
#include <dwarf.h>
#include <gelf.h>
#include <unistd.h>

#include "collect/evidence/dwarf/inside.h"

#if defined(__x86_64__)
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

#define LONGEST_FUNCTION_BYTES 65536U
#define PROLOGUE_BYTES 96U
#define PUSHED_ARGUMENT_BYTES 32U
#define LONGEST_CALL_BYTES 7U

static bool read_at(const struct wly_object *object, uint64_t address, void *out, size_t bytes)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(object->code.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            off_t offset = (off_t)(segment.p_offset + address - segment.p_vaddr);
            return pread(object->code.file, out, bytes, offset) == (ssize_t)bytes;
        }
    }
    return false;
}

/* From the sorted index of .eh_frame_hdr, in the one encoding that linkers write. The last function
 * has no end there, and is left out. */
static bool find_function(const struct wly_object *object, uint64_t address, uint64_t *start,
                          uint64_t *end)
{
    GElf_Phdr index = {0};
    for (int i = 0; index.p_type != PT_GNU_EH_FRAME; i++) {
        if (!gelf_getphdr(object->code.elf, i, &index)) {
            return false;
        }
    }
    struct {
        uint8_t version, pointer_encoding, count_encoding, entry_encoding;
        uint32_t pointer, count;
    } head;
    if (!read_at(object, index.p_vaddr, &head, sizeof head) ||
        (head.pointer_encoding & 7) != DW_EH_PE_udata4 || head.count_encoding != DW_EH_PE_udata4 ||
        head.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
        return false;
    }
    *start = *end = 0;
    for (uint64_t low = 0, high = head.count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        int32_t offset;
        if (!read_at(object, index.p_vaddr + sizeof head + 8 * middle, &offset, sizeof offset)) {
            return false;
        }
        uint64_t entry = index.p_vaddr + (uint64_t)(int64_t)offset;
        *(entry <= address ? start : end) = entry;
        *(entry <= address ? &low : &high) = middle + (entry <= address);
    }
    return *start && *end > *start && *end - *start <= LONGEST_FUNCTION_BYTES;
}

bool wly_counts_from_frame_pointer(Dwarf_Frame *rules)
{
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    return IS_X86_64 && rules && dwarf_frame_cfa(rules, &operations, &count) == 0 && count == 1 &&
           operations->atom == DW_OP_bregx && operations->number == WLY_FRAME_POINTER &&
           operations->number2 == 16;
}

/* Below the frame pointer, by the registers that the tables say are saved there. */
static uint64_t pushed_bytes(Dwarf_Frame *rules)
{
    int64_t lowest = -16;
    for (int number = 0; number < 16; number++) {
        Dwarf_Op room[3];
        Dwarf_Op *operations = NULL;
        size_t count = 0;
        if (dwarf_frame_register(rules, number, room, &operations, &count) == 0 && count == 2 &&
            operations[1].atom == DW_OP_plus_uconst) {
            lowest = WLY_MIN(lowest, (int64_t)operations[1].number);
        }
    }
    return (uint64_t)(-16 - lowest);
}

/* What `sub $N,%rsp` takes, or `add $-128,%rsp`, which is shorter. 0 for other code. */
static uint32_t bytes_taken_at(const uint8_t *code)
{
    uint32_t bytes = 0;
    if (memcmp(code, "\x48\x81\xEC", 3) == 0) {
        memcpy(&bytes, code + 3, sizeof bytes);
    } else if (memcmp(code, "\x48\x83\xEC", 3) == 0 && code[3] < 0x80) {
        bytes = code[3];
    }
    return memcmp(code, "\x48\x83\xC4\x80", 4) == 0 ? 0x80 : bytes;
}

/* It takes a register from %rsp, moves one there, or aligns it: alloca() and its like. */
static bool sizes_its_frame_at(const uint8_t *code)
{
    bool is_from_a_register = (code[0] == 0x48 || code[0] == 0x4C) &&
                              (code[1] == 0x29 || code[1] == 0x89) && (code[2] & 0xC7) == 0xC4;
    return is_from_a_register || (code[0] == 0x48 && (code[1] | 2) == 0x83 && code[2] == 0xE4);
}

static bool pops_an_argument(uint8_t code)
{
    return code >= 0x58 && code <= 0x5F && (code < 0x5B || code > 0x5D); /* %rbx to %rbp are kept */
}

/* One more than the frame's size, or 0. `code` has room to read past its `count` bytes. */
static uint64_t measure(struct wly_object *object, const uint8_t *code, size_t count,
                        uint64_t start, uint64_t address)
{
    size_t body = 0;
    uint64_t taken = 0;
    for (size_t at = 0; at < count; at++) {
        if (!body && memcmp(code + at, "\x48\x89\xE5", 3) == 0 &&
            !wly_counts_from_frame_pointer(wly_object_rules(object, start + at))) {
            body = at + 3;
        }
        uint32_t bytes = start + at < address ? bytes_taken_at(code + at) : 0;
        /* A later one comes with arguments that are pushed, which may still be there. */
        bool is_later = taken || !body || at > body + PROLOGUE_BYTES;
        if (sizes_its_frame_at(code + at) ||
            (bytes && is_later && (bytes != 8 || start + at + PROLOGUE_BYTES > address))) {
            return 0;
        }
        taken += is_later ? 0 : bytes;
    }
    const uint8_t *after = code + (address + 1 - start);
    taken += pops_an_argument(after[0]) && pops_an_argument(after[1]) ? 16 : 0;
    return body && start + body <= address
               ? 1 + pushed_bytes(wly_object_rules(object, address)) + taken
               : 0;
}

bool wly_object_frame_bytes(struct wly_object *object, uint64_t address, uint64_t *bytes,
                            uint64_t *callee)
{
    const uint64_t unknown = UINT64_MAX;
    uint64_t found = wly_map_get(&object->frame_sizes, address, 0);
    uint64_t start = wly_map_get(&object->frame_sizes, address, 1);
    uint64_t end = 0;
    if (!found && find_function(object, address, &start, &end)) {
        uint8_t *code = wly_allocate(end - start + 8, 1);
        if (read_at(object, start, code, end - start)) {
            found = measure(object, code, end - start, start, address);
        }
        free(code);
    }
    found = found ? found : unknown;
    if (object->frame_sizes.count < WLY_MAX_CACHED_ADDRESSES) {
        wly_map_put(&object->frame_sizes, address, 0, found);
        wly_map_put(&object->frame_sizes, address, 1, start ? start : unknown);
    }
    if (found == unknown) {
        return false;
    }
    /* The C library is called from other files, where the target of a call cannot be read. */
    bool saves_few = pushed_bytes(wly_object_rules(object, address)) + 8 < PUSHED_ARGUMENT_BYTES;
    *callee = saves_few && !object->is_runtime ? start : 0;
    *bytes = found - 1;
    return true;
}

/* The length of an indirect call whose second and third bytes these are, or 0 if it is none. */
static size_t indirect_call_bytes(uint8_t mode_and_register, uint8_t index_and_base)
{
    static const size_t displacement_bytes[] = {0, 1, 4, 0};
    unsigned mode = mode_and_register >> 6;
    bool has_index = mode != 3 && (mode_and_register & 7) == 4;
    bool has_no_base = !mode && ((has_index ? index_and_base : mode_and_register) & 7) == 5;
    return (mode_and_register >> 3 & 7) == 2
               ? 2 + has_index + (has_no_base ? 4 : displacement_bytes[mode])
               : 0;
}

bool wly_object_follows_a_call(const struct wly_object *object, uint64_t address, uint64_t callee)
{
    uint8_t code[LONGEST_CALL_BYTES + 1];
    if (!read_at(object, address - LONGEST_CALL_BYTES, code, sizeof code)) {
        return false;
    }
    bool does = code[LONGEST_CALL_BYTES - 5] == 0xE8;
    if (callee) {
        int32_t distance;
        memcpy(&distance, code + LONGEST_CALL_BYTES - sizeof distance, sizeof distance);
        return does && address + (uint64_t)(int64_t)distance == callee;
    }
    for (size_t bytes = 2; bytes <= LONGEST_CALL_BYTES; bytes++) {
        const uint8_t *call = code + LONGEST_CALL_BYTES - bytes;
        does |= call[0] == 0xFF && indirect_call_bytes(call[1], call[2]) == bytes;
    }
    return does;
}
