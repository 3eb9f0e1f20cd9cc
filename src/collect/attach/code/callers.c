/* Where calls end that reach no `ret` of their own: back in the caller, or in a handler. */
#include <string.h>

#include "collect/attach/code/inside.h"

/* In one file. Further ones are found as they call. */
#define MAX_CALLERS 256U

static void add_caller(struct wly_code *code, uint64_t return_address, struct wly_sites *sites)
{
    struct wly_extent extent;
    struct wly_instructions instructions = {0};
    if (wly_code_extent(code, return_address - 1, &extent) &&
        wly_code_decode(code, extent, &instructions)) {
        const struct wly_instruction *next = wly_instruction_at(&instructions, return_address);
        const struct wly_instruction *landing =
            wly_instruction_to_probe(&instructions, return_address);
        if (landing && next[-1].flow == WLY_CALLS && next[-1].can_be_probed) {
            struct wly_site *call = wly_code_site(code, sites, next[-1].address);
            call->roles |= WLY_CALLING;
            call->call_bytes = next[-1].length;
            wly_code_site(code, sites, landing->address)->roles |= WLY_LANDING;
        }
    }
    free(instructions.all.items);
}

void wly_code_find_caller(struct wly_code *code, uint64_t return_offset, struct wly_sites *sites)
{
    uint64_t address;
    if (wly_code_address(code, return_offset, &address)) {
        add_caller(code, address, sites);
    }
}

/* The places in the table of addresses that the dynamic linker fills with a leaver's. */
static void find_imports(struct wly_code *code, const char *table, const struct wly_names *leavers,
                         struct wly_map *targets)
{
    Elf *elf = code->object->code.elf;
    GElf_Shdr header;
    Elf_Data *relocations = elf_getdata(wly_code_section(elf, table, &header), NULL);
    Elf_Data *symbols = elf_getdata(wly_code_section(elf, ".dynsym", &header), NULL);
    GElf_Rela relocation;
    for (int i = 0; symbols && symbols->d_buf && relocations && relocations->d_buf &&
                    gelf_getrela(relocations, i, &relocation);
         i++) {
        GElf_Sym symbol;
        const char *name = gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)
                               ? elf_strptr(elf, header.sh_link, symbol.st_name)
                               : NULL;
        if (name && wly_names_find(leavers, name) != WLY_NO_NAME) {
            wly_map_put(targets, relocation.r_offset, 0, 1);
        }
    }
}

/* Looks for bytes that would refer to a target: `opcode`, then a distance from their end. */
static size_t next_reference(const Elf_Data *data, uint64_t address, size_t at, const char *opcode,
                             const struct wly_map *targets)
{
    size_t length = strlen(opcode);
    const char *bytes = data->d_buf;
    for (int32_t distance; at + length + sizeof distance <= data->d_size; at++) {
        if (bytes[at] == *opcode && memcmp(bytes + at, opcode, length) == 0) {
            memcpy(&distance, bytes + at + length, sizeof distance);
            size_t end = at + length + sizeof distance;
            if (wly_map_get(targets, address + end + (uint64_t)distance, 0)) {
                return end;
            }
        }
    }
    return 0;
}

/* A stub is `jmp *place(%rip)`, perhaps after `endbr64` and `bnd`. */
static void find_stubs(struct wly_code *code, const char *name, struct wly_map *targets)
{
    const size_t jump_bytes = 6;
    const size_t stub_alignment = 8;
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(wly_code_section(code->object->code.elf, name, &header), NULL);
    for (size_t end = 0; data && data->d_buf &&
                         (end = next_reference(data, header.sh_addr, end, "\xFF\x25", targets));) {
        wly_map_put(targets, header.sh_addr + (end - jump_bytes) / stub_alignment * stub_alignment,
                    0, 1);
    }
}

static void add_callers(struct wly_code *code, const struct wly_names *leavers,
                        struct wly_sites *sites)
{
    struct wly_map targets = {0};
    find_imports(code, ".rela.plt", leavers, &targets);
    find_imports(code, ".rela.dyn", leavers, &targets);
    find_stubs(code, ".plt", &targets);
    find_stubs(code, ".plt.sec", &targets);
    find_stubs(code, ".plt.got", &targets);
    for (size_t i = 0; i < code->symbols.count; i++) {
        if (wly_names_find(leavers, code->symbols.items[i].name) != WLY_NO_NAME) {
            wly_map_put(&targets, code->symbols.items[i].address, 0, 1);
        }
    }
    GElf_Shdr header;
    Elf_Scn *text =
        targets.count ? wly_code_section(code->object->code.elf, ".text", &header) : NULL;
    Elf_Data *data = elf_rawdata(text, NULL);
    static const char *const calls[] = {"\xE8", "\xFF\x15"};
    size_t count = 0;
    for (size_t i = 0; text && data && data->d_buf && i < WLY_COUNT_OF(calls); i++) {
        for (size_t end = 0; count < MAX_CALLERS &&
                             (end = next_reference(data, header.sh_addr, end, calls[i], &targets));
             count++) {
            add_caller(code, header.sh_addr + end, sites);
        }
    }
    wly_map_free(&targets);
}

static void add_start(struct wly_code *code, const struct wly_symbol *symbol, uint32_t role,
                      struct wly_sites *sites)
{
    struct wly_instructions instructions = {0};
    struct wly_extent extent = {symbol->address, symbol->address + symbol->bytes};
    if (wly_code_decode(code, extent, &instructions) && instructions.all.items->can_be_probed) {
        wly_code_site(code, sites, symbol->address)->roles |= role;
    }
    free(instructions.all.items);
}

void wly_code_find_endings(struct wly_code *code, const struct wly_search *search,
                           struct wly_sites *sites)
{
    if (search->leavers.texts.count) {
        add_callers(code, &search->leavers, sites);
    }
    for (size_t i = 0; i < code->symbols.count; i++) {
        const struct wly_symbol *symbol = &code->symbols.items[i];
        if (strcmp(symbol->name, "_Unwind_RaiseException") == 0) {
            add_start(code, symbol, WLY_THROW, sites);
        } else if (strcmp(symbol->name, "__cxa_begin_catch") == 0) {
            add_start(code, symbol, WLY_CATCH, sites);
        }
    }
}
