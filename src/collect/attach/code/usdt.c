/* USDT probes: each is a `nop`, and a note with its address, its semaphore and its arguments. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "collect/attach/code/inside.h"

#define NOTE_TYPE 3U

struct mark {
    uint64_t address, base, semaphore;
    char name[WLY_MAX_WANTED_NAME_BYTES + 1];
    const char *arguments; /* such as "-4@%edi 8@-8(%rbp) 4@$7" */
};

static bool read_mark(const char *bytes, size_t count, struct mark *mark)
{
    const size_t address_bytes = offsetof(struct mark, name);
    const char *texts[3];
    size_t at = address_bytes;
    for (size_t i = 0; i < WLY_COUNT_OF(texts); i++) {
        if (at >= count || !memchr(bytes + at, '\0', count - at)) {
            return false;
        }
        texts[i] = bytes + at;
        at += strlen(texts[i]) + 1;
    }
    memcpy(mark, bytes, address_bytes);
    snprintf(mark->name, sizeof mark->name, "%s:%s", texts[0], texts[1]);
    mark->arguments = texts[2];
    return true;
}

/* `*at` starts from 0. */
static bool next_mark(struct wly_code *code, size_t *at, struct mark *mark)
{
    Elf *elf = code->object->code.elf;
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(wly_code_section(elf, ".note.stapsdt", &header), NULL);
    GElf_Nhdr note;
    size_t name_at;
    size_t body_at;
    while (data && data->d_buf && (*at = gelf_getnote(data, *at, &note, &name_at, &body_at))) {
        if (note.n_type == NOTE_TYPE &&
            read_mark((const char *)data->d_buf + body_at, note.n_descsz, mark)) {
            /* The file may have been moved in memory since the note was written. */
            uint64_t shift =
                wly_code_section(elf, ".stapsdt.base", &header) ? header.sh_addr - mark->base : 0;
            mark->address += shift;
            mark->semaphore += mark->semaphore ? shift : 0;
            return true;
        }
    }
    return false;
}

void wly_code_list_marks(struct wly_code *code, struct wly_names *names)
{
    struct mark mark;
    for (size_t at = 0; next_mark(code, &at, &mark);) {
        wly_names_add(names, mark.name);
    }
}

/* "counter(%rip)". The kernel takes an offset in the file, and counts from the probe's. */
static bool fetch_variable(struct wly_code *code, const char *name, size_t length,
                           uint64_t offset_of_zero, struct wly_fetch *fetch)
{
    uint64_t address = 0;
    for (size_t i = 0; i < code->symbols.count; i++) {
        const struct wly_symbol *symbol = &code->symbols.items[i];
        if (strncmp(symbol->name, name, length) == 0 && !symbol->name[length]) {
            if (address && address != symbol->address) {
                return false;
            }
            address = symbol->address;
        }
    }
    snprintf(fetch->text, sizeof fetch->text, "@+%" PRId64, (int64_t)(address + offset_of_zero));
    return address != 0;
}

/* One operand in the assembler's notation. */
static bool fetch_operand(struct wly_code *code, const char *text, uint64_t offset_of_zero,
                          struct wly_fetch *fetch)
{
    const char *end = text + strcspn(text, " ");
    char *rest;
    if (*text == '%') {
        return wly_fetch_register(fetch, text + 1, (size_t)(end - text - 1));
    }
    if (*text == '$') {
        uint64_t value = strtoull(text + 1, &rest, 0);
        snprintf(fetch->text, sizeof fetch->text, "\\%" PRIu64, value);
        return rest == end && rest > text + 1;
    }
    const char *bracket = memchr(text, '(', (size_t)(end - text));
    if (!bracket || bracket[1] != '%' || end[-1] != ')') {
        return false;
    }
    if (strncmp(bracket, "(%rip)", 6) == 0) {
        return fetch_variable(code, text, (size_t)(bracket - text), offset_of_zero, fetch);
    }
    long long distance = strtoll(text, &rest, 0);
    struct wly_fetch base;
    if (rest != bracket || !wly_fetch_register(&base, bracket + 2, (size_t)(end - bracket - 3))) {
        return false;
    }
    snprintf(fetch->text, sizeof fetch->text, "%+lld(%.4s)", distance, base.text);
    return true;
}

/* Returns NULL, or why it cannot be read. */
static const char *fetch_argument(struct wly_code *code, const struct mark *mark, unsigned number,
                                  struct wly_site *site)
{
    const char *text = mark->arguments;
    while (--number) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    if (!*text) {
        return "it has no such argument";
    }
    char *operand;
    long size = strtol(text, &operand, 10);
    if (*operand != '@' || !size || size < -8 || size > 8) {
        return "it is no integer or pointer";
    }
    if (!fetch_operand(code, operand + 1, site->offset - mark->address, &site->id)) {
        return "it lies where the kernel cannot read it";
    }
    site->id.bytes = (uint8_t)labs(size);
    site->id.is_signed = size < 0;
    return NULL;
}

static bool is_nop(struct wly_code *code, uint64_t address)
{
    size_t count = 0;
    const uint8_t *bytes = wly_code_bytes(code, address, &count);
    return bytes && (bytes[0] == 0x90 || (count > 2 && bytes[0] == 0x0F && bytes[1] == 0x1F));
}

int wly_code_add_marks(struct wly_code *code, const struct wly_wanted *wanted, uint32_t number,
                       struct wly_sites *sites, struct whylate_error *error)
{
    int count = 0;
    struct mark mark;
    for (size_t at = 0; next_mark(code, &at, &mark);) {
        struct wly_site site = {.roles = WLY_MARK, .wanted = number, .id = wanted->fetch};
        /* The linker leaves the notes of code that it has thrown away. */
        if (strcmp(mark.name, wanted->name) != 0 || !is_nop(code, mark.address) ||
            !wly_code_offset(code, mark.address, &site.offset)) {
            continue;
        }
        const char *why_not = wanted->id == WLY_ID_ARGUMENT
                                  ? fetch_argument(code, &mark, wanted->argument, &site)
                                  : NULL;
        if (why_not) {
            return wly_fail(error, "%s@%s cannot be read in %s (\"%.100s\"): %s; give another id",
                            wanted->name, wanted->id_text, code->object->name, mark.arguments,
                            why_not);
        }
        if (mark.semaphore && !wly_code_offset(code, mark.semaphore, &site.semaphore_offset)) {
            return wly_fail(error,
                            "%s in %s has a semaphore that the kernel cannot raise; put it in the "
                            "section .probes",
                            wanted->name, code->object->name);
        }
        *WLY_APPEND(&sites->all) = site;
        count++;
    }
    return count;
}
