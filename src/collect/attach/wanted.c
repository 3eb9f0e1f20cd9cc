#include "collect/attach/wanted.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/units.h"

#define MAX_ARGUMENT 32U

/* In DWARF's order: the kernel's name, and then those of 8, 4, 2 and 1 bytes. */
static const char registers[16][5][5] = {
    {"ax", "rax", "eax", "ax", "al"},       {"dx", "rdx", "edx", "dx", "dl"},
    {"cx", "rcx", "ecx", "cx", "cl"},       {"bx", "rbx", "ebx", "bx", "bl"},
    {"si", "rsi", "esi", "si", "sil"},      {"di", "rdi", "edi", "di", "dil"},
    {"bp", "rbp", "ebp", "bp", "bpl"},      {"sp", "rsp", "esp", "sp", "spl"},
    {"r8", "r8", "r8d", "r8w", "r8b"},      {"r9", "r9", "r9d", "r9w", "r9b"},
    {"r10", "r10", "r10d", "r10w", "r10b"}, {"r11", "r11", "r11d", "r11w", "r11b"},
    {"r12", "r12", "r12d", "r12w", "r12b"}, {"r13", "r13", "r13d", "r13w", "r13b"},
    {"r14", "r14", "r14d", "r14w", "r14b"}, {"r15", "r15", "r15d", "r15w", "r15b"},
};

void wly_fetch_numbered_register(struct wly_fetch *fetch, unsigned number)
{
    snprintf(fetch->text, sizeof fetch->text, "%%%s", registers[number][0]);
}

bool wly_fetch_register(struct wly_fetch *fetch, const char *name, size_t length)
{
    for (unsigned number = 0; number < WLY_COUNT_OF(registers); number++) {
        for (unsigned size = 1; size < WLY_COUNT_OF(registers[0]); size++) {
            const char *known = registers[number][size];
            if (strlen(known) == length && strncmp(known, name, length) == 0) {
                wly_fetch_numbered_register(fetch, number);
                fetch->bytes = (uint8_t)(16U >> size);
                return true;
            }
        }
    }
    return false;
}

uint64_t wly_fetched(const struct wly_fetch *fetch, uint64_t word)
{
    unsigned unused_bits = 64U - 8U * fetch->bytes;
    word <<= unused_bits;
    return fetch->is_signed ? (uint64_t)((int64_t)word >> unused_bits) : word >> unused_bits;
}

static bool read_id(struct wly_wanted *wanted)
{
    const char *text = wanted->id_text;
    uint64_t number;
    if (strcmp(text, "thread") == 0) {
        wanted->id = WLY_ID_THREAD;
        return true;
    }
    if (*text == '%') {
        wanted->id = WLY_ID_REGISTER;
        return wly_fetch_register(&wanted->fetch, text + 1, strlen(text + 1));
    }
    if (strncmp(text, "arg", 3) == 0 && wly_parse_u64(text + 3, &number)) {
        wanted->id = WLY_ID_ARGUMENT;
        wanted->argument = (unsigned)number;
        return number >= 1 && number <= MAX_ARGUMENT;
    }
    wanted->id = WLY_ID_PARAMETER;
    return !wanted->is_usdt && *text && (*text < '0' || *text > '9');
}

int wly_wanteds_add(struct wly_wanteds *wanteds, const char *text, bool is_usdt,
                    struct whylate_error *error)
{
    const char *flag = is_usdt ? "--usdt" : "--function";
    if (wanteds->all.count == WLY_MAX_WANTED) {
        return wly_fail(error, "at most %u functions and USDT probes can be named", WLY_MAX_WANTED);
    }
    struct wly_wanted *wanted = WLY_APPEND(&wanteds->all);
    *wanted = (struct wly_wanted){.name = wly_copy_text(text),
                                  .is_usdt = is_usdt,
                                  .id = is_usdt ? WLY_ID_THREAD : WLY_ID_COUNTED,
                                  .id_text = ""};
    char *at = strchr(wanted->name, '@');
    if (at) {
        *at = '\0';
        wanted->id_text = at + 1;
    }
    if (!*wanted->name || strlen(wanted->name) > WLY_MAX_WANTED_NAME_BYTES ||
        (is_usdt && !strchr(wanted->name, ':'))) {
        return wly_fail(error, "%s takes %s of up to %u bytes, not '%.80s'", flag,
                        is_usdt ? "PROVIDER:NAME" : "a name", WLY_MAX_WANTED_NAME_BYTES, text);
    }
    if (at && !read_id(wanted)) {
        return wly_fail(error,
                        "%s %.250s: after the @ comes the id: an argument such as arg1 (the "
                        "first), %sa register such as %%edi, or thread",
                        flag, text, is_usdt ? "" : "a parameter's name, ");
    }
    return 0;
}

int wly_wanteds_check(const struct wly_wanteds *wanteds, struct whylate_error *error)
{
    const struct wly_wanted *all = wanteds->all.items;
    for (size_t i = 0; i < wanteds->all.count; i++) {
        for (size_t other = 0; other < wanteds->all.count; other++) {
            if (other != i && strcmp(all[i].name, all[other].name) == 0) {
                return wly_fail(error, "%s is named twice; name it once", all[i].name);
            }
            if (all[i].id == WLY_ID_COUNTED && all[other].id != WLY_ID_COUNTED) {
                return wly_fail(error,
                                "%s is a stage with an id, so %s needs one too: write it as "
                                "%s@arg1, or with @thread",
                                all[other].name, all[i].name, all[i].name);
            }
        }
    }
    if (wanteds->all.count == 1 && all->is_usdt) {
        return wly_fail(error, "%s is one moment, and a message needs two; name its end as well",
                        all->name);
    }
    return 0;
}

void wly_wanteds_free(struct wly_wanteds *wanteds)
{
    for (size_t i = 0; i < wanteds->all.count; i++) {
        free(wanteds->all.items[i].name);
    }
    free(wanteds->all.items);
}
