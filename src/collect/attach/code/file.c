/* A file's symbols, bytes and unwinding tables. */
#include <dwarf.h>
#include <string.h>

#include "collect/attach/code/inside.h"

const char *const wly_code_refusal = NULL;

Elf_Scn *wly_code_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0) {
        return NULL;
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *its_name =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (its_name && strcmp(its_name, name) == 0) {
            return section;
        }
    }
    return NULL;
}

static void read_symbols(struct wly_code *code, Elf *elf, const char *table)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(wly_code_section(elf, table, &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; data && data->d_buf && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        uint8_t type = GELF_ST_TYPE(symbol.st_info);
        if (name && *name && symbol.st_value && symbol.st_shndx != SHN_UNDEF &&
            (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT)) {
            *WLY_APPEND(&code->symbols) =
                (struct wly_symbol){symbol.st_value, symbol.st_size, name, type};
        }
    }
}

static int by_address(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct wly_symbol *)left)->address,
                       ((const struct wly_symbol *)right)->address);
}

struct wly_code *wly_code_open(int file, const char *path)
{
    struct wly_object *object = file < 0 ? NULL : wly_object_open(file, path);
    GElf_Ehdr header;
    if (!object || !gelf_getehdr(object->code.elf, &header) || header.e_machine != EM_X86_64 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (header.e_type != ET_EXEC && header.e_type != ET_DYN)) {
        wly_object_close(object);
        return NULL;
    }
    struct wly_code *code = wly_allocate(1, sizeof *code);
    code->object = object;
    GElf_Shdr section;
    if (!wly_code_section(object->code.elf, ".debug_info", &section)) {
        wly_object_find_debug_file(object);
    }
    read_symbols(code, object->code.elf, ".dynsym");
    read_symbols(code, object->code.elf, ".symtab");
    read_symbols(code, object->debug.elf, ".symtab");
    if (code->symbols.count) {
        qsort(code->symbols.items, code->symbols.count, sizeof *code->symbols.items, by_address);
    }
    return code;
}

void wly_code_close(struct wly_code *code)
{
    if (code) {
        dwarf_end(code->dwarf);
        wly_object_close(code->object);
        wly_map_free(&code->site_numbers);
        free(code->symbols.items);
    }
    free(code);
}

const uint8_t *wly_code_bytes(struct wly_code *code, uint64_t address, size_t *count)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(code->object->code.elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
            header.sh_type != SHT_NOBITS && address - header.sh_addr < header.sh_size) {
            Elf_Data *data = elf_rawdata(section, NULL);
            if (data && data->d_buf && data->d_size == header.sh_size) {
                *count = data->d_size - (address - header.sh_addr);
                return (const uint8_t *)data->d_buf + (address - header.sh_addr);
            }
        }
    }
    return NULL;
}

bool wly_code_offset(struct wly_code *code, uint64_t address, uint64_t *offset)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(code->object->code.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            *offset = address - segment.p_vaddr + segment.p_offset;
            return true;
        }
    }
    return false;
}

bool wly_code_address(struct wly_code *code, uint64_t offset, uint64_t *address)
{
    uint64_t bias;
    if (!wly_object_bias(code->object, offset, offset, &bias)) {
        return false;
    }
    *address = offset - bias;
    return true;
}

static int32_t read_i32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* For code without a symbol. .eh_frame_hdr has a sorted table of starts, each with its entry in
 * .eh_frame: a length, a pointer, the start once more, and the size. */
static bool find_described_extent(struct wly_code *code, uint64_t address,
                                  struct wly_extent *extent)
{
    static const uint8_t usual_head[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                         DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const size_t head_bytes = 12;
    GElf_Shdr header;
    size_t bytes = 0;
    const uint8_t *table = wly_code_section(code->object->code.elf, ".eh_frame_hdr", &header)
                               ? wly_code_bytes(code, header.sh_addr, &bytes)
                               : NULL;
    if (!table || bytes < head_bytes || memcmp(table, usual_head, sizeof usual_head) != 0) {
        return false;
    }
    size_t low = 0;
    size_t high = WLY_MIN((uint32_t)read_i32(table + 8), (bytes - head_bytes) / 8);
    for (table += head_bytes; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (header.sh_addr + (uint64_t)read_i32(table + 8 * middle) <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (!low) {
        return false;
    }
    extent->start = header.sh_addr + (uint64_t)read_i32(table + 8 * low - 8);
    uint64_t entry_address = header.sh_addr + (uint64_t)read_i32(table + 8 * low - 4);
    const uint8_t *entry = wly_code_bytes(code, entry_address, &bytes);
    if (!entry || bytes < 16 ||
        entry_address + 8 + (uint64_t)read_i32(entry + 8) != extent->start) {
        return false;
    }
    extent->end = extent->start + (uint32_t)read_i32(entry + 12);
    return address < extent->end;
}

bool wly_code_extent(struct wly_code *code, uint64_t address, struct wly_extent *extent)
{
    const struct wly_symbol *symbols = code->symbols.items;
    size_t low = 0;
    for (size_t high = code->symbols.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].address <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (size_t i = low; i-- > 0 && symbols[i].address == symbols[low - 1].address;) {
        if (symbols[i].type == STT_FUNC && address - symbols[i].address < symbols[i].bytes) {
            *extent =
                (struct wly_extent){symbols[i].address, symbols[i].address + symbols[i].bytes};
            return true;
        }
    }
    return find_described_extent(code, address, extent);
}

bool wly_code_is_in_plt(struct wly_code *code, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Shdr header;
    for (size_t i = 0; i < WLY_COUNT_OF(names); i++) {
        if (wly_code_section(code->object->code.elf, names[i], &header) &&
            address - header.sh_addr < header.sh_size) {
            return true;
        }
    }
    return false;
}

bool wly_code_has_frame(struct wly_code *code, uint64_t address)
{
    Dwarf_Frame *rules = NULL;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    bool has_frame = code->object->unwinding &&
                     dwarf_cfi_addrframe(code->object->unwinding, address, &rules) == 0 &&
                     dwarf_frame_cfa(rules, &operations, &count) == 0 && count == 1 &&
                     operations->atom == DW_OP_bregx &&
                     (operations->number != WLY_STACK_POINTER || operations->number2 != 8);
    free(rules);
    return has_frame;
}

/* What nobody types: "(anonymous namespace)::f[abi:cxx11]<int>" is also "f<int>" and "f", and
 * Rust's "f::h0123456789abcdef" is "f". */
static bool is_spelled(const char *full, const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    const size_t rust_hash_length = strlen("::h") + 16;
    while (*full) {
        if (*full == *name) {
            full++;
            name++;
        } else if (strncmp(full, anonymous, strlen(anonymous)) == 0) {
            full += strlen(anonymous);
        } else if (*full == '<' || *full == '[') {
            int depth = 0;
            do {
                depth += (*full == '<' || *full == '[') - (*full == '>' || *full == ']');
            } while (*++full && depth);
            if (depth) {
                return false; /* operator<< is not operator< */
            }
        } else {
            return !*name && strncmp(full, "::h", 3) == 0 && strlen(full) == rust_hash_length &&
                   !full[3 + strspn(full + 3, "0123456789abcdef")];
        }
    }
    return !*name;
}

bool wly_code_is_named(struct wly_code *code, const char *symbol, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(symbol, name, length) == 0 && strchr(".@", symbol[length])) {
        return true;
    }
    /* Demangling is slow, and a mangled name holds each word as it is, but those of `std`. */
    size_t word = strcspn(name, ":<[ ");
    bool may_be = strncmp(name, "std::", 5) == 0 || strncmp(name, "operator", 8) == 0 ||
                  *name == '(' || memmem(symbol, strlen(symbol), name, word);
    return may_be && strncmp(symbol, "_Z", 2) == 0 &&
           is_spelled(wly_object_readable_name(code->object, symbol), name);
}

struct wly_site *wly_code_site(struct wly_code *code, struct wly_sites *sites, uint64_t address)
{
    uint64_t offset = 0;
    wly_code_offset(code, address, &offset);
    uint64_t number = wly_map_get(&code->site_numbers, offset, 0);
    if (!number || number > sites->all.count || sites->all.items[number - 1].offset != offset) {
        *WLY_APPEND(&sites->all) = (struct wly_site){.offset = offset};
        number = sites->all.count;
        wly_map_put(&code->site_numbers, offset, 0, number);
    }
    return &sites->all.items[number - 1];
}
