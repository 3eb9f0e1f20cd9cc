/* Files are read, not mapped: one that a rebuild empties would otherwise end the collector. */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#include "collect/evidence/dwarf/inside.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64

const bool wly_objects_can_be_read = true;

static struct wly_elf begin_elf(int file)
{
    struct wly_elf opened = {file, file < 0 ? NULL : elf_begin(file, ELF_C_READ, NULL)};
    if (opened.elf && elf_kind(opened.elf) == ELF_K_ELF) {
        return opened;
    }
    elf_end(opened.elf);
    if (file >= 0) {
        close(file);
    }
    return (struct wly_elf){-1, NULL};
}

static void end_elf(struct wly_elf opened)
{
    elf_end(opened.elf);
    if (opened.elf && opened.file >= 0) {
        close(opened.file);
    }
}

/* Every process has the same one, so this process's serves. Its section headers come last. */
static struct wly_elf begin_vdso(void)
{
    Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR);
    size_t bytes = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    return (struct wly_elf){-1, header ? elf_memory((char *)header, bytes) : NULL};
}

static bool is_runtime_library(const char *name)
{
    static const char *const prefixes[] = {"libc.so",  "libc-",     "ld-",     "libpthread",
                                           "libm.so",  "libm-",     "librt",   "libdl",
                                           "libgcc_s", "libstdc++", "libc++",  "libwhylate",
                                           "[vdso]",   "libasan",   "libtsan", "_probes."};
    for (size_t i = 0; i < WLY_COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return false;
}

static bool find_segment(Elf *elf, uint32_t type, uint32_t flags, uint64_t after_offset,
                         GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++) {
        if (segment->p_type == type && (segment->p_flags & flags) == flags &&
            segment->p_offset + segment->p_filesz > after_offset) {
            return true;
        }
    }
    return false;
}

struct wly_object *wly_object_open(int file, const char *path)
{
    elf_version(EV_CURRENT);
    struct wly_elf code = file < 0 ? begin_vdso() : begin_elf(file);
    if (!code.elf) {
        return NULL;
    }
    struct wly_object *object = wly_allocate(1, sizeof *object);
    object->code = code;
    object->path = wly_copy_text(path);
    const char *slash = strrchr(object->path, '/');
    object->name = slash ? slash + 1 : object->path;
    object->is_runtime = is_runtime_library(object->name);
    GElf_Phdr segment;
    object->is_static = !find_segment(code.elf, PT_DYNAMIC, 0, 0, &segment);
    object->unwinding = dwarf_getcfi_elf(code.elf);
    return object;
}

void wly_object_forget(struct wly_map *cache)
{
    for (size_t i = 0; i < cache->capacity; i++) {
        free((void *)(uintptr_t)cache->slots[i].value);
    }
    wly_map_free(cache);
    *cache = (struct wly_map){0};
}

void wly_object_close(struct wly_object *object)
{
    if (!object) {
        return;
    }
    wly_object_forget(&object->rules);
    wly_object_forget(&object->frames);
    wly_map_free(&object->frame_sizes);
    wly_names_free(&object->texts);
    dwarf_cfi_end(object->unwinding);
    dwarf_end(object->dwarf);
    end_elf(object->debug);
    end_elf(object->code);
    free(object->symbols.all.items);
    free(object->units.all.items);
    free(object->path);
    free(object);
}

bool wly_object_bias(const struct wly_object *object, uint64_t start, uint64_t offset,
                     uint64_t *bias)
{
    GElf_Phdr segment;
    if (!find_segment(object->code.elf, PT_LOAD, PF_X, offset, &segment)) {
        return false;
    }
    *bias = start - (segment.p_vaddr + offset - segment.p_offset);
    return true;
}

static uint32_t checksum_of(int file)
{
    uint8_t bytes[16384];
    uLong sum = 0;
    ssize_t length;
    for (off_t at = 0; (length = pread(file, bytes, sizeof bytes, at)) > 0; at += length) {
        sum = crc32(sum, bytes, (uInt)length);
    }
    return (uint32_t)sum;
}

/* Symbols of another build would give wrong names. It frees `path`. */
static void try_debug_file(struct wly_object *object, char *path, GElf_Word checksum)
{
    struct wly_elf debug =
        begin_elf(object->debug.elf ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    free(path);
    if (!debug.elf) {
        return;
    }
    const void *id = NULL;
    const void *its_id = NULL;
    ssize_t bytes = dwelf_elf_gnu_build_id(object->code.elf, &id);
    if (bytes > 0 ? dwelf_elf_gnu_build_id(debug.elf, &its_id) == bytes &&
                        memcmp(id, its_id, (size_t)bytes) == 0
                  : checksum_of(debug.file) == checksum) {
        object->debug = debug;
    } else {
        end_elf(debug);
    }
}

/* In the places where gdb looks, on this machine alone. */
void wly_object_find_debug_file(struct wly_object *object)
{
    const uint8_t *id = NULL;
    ssize_t bytes = dwelf_elf_gnu_build_id(object->code.elf, (const void **)&id);
    if (bytes > 1 && bytes <= MAX_BUILD_ID_BYTES) {
        char digits[2 * MAX_BUILD_ID_BYTES + 1];
        for (ssize_t i = 0; i < bytes; i++) {
            snprintf(digits + 2 * i, 3, "%02x", id[i]);
        }
        try_debug_file(
            object, wly_format_text(DEBUG_ROOT "/.build-id/%.2s/%s.debug", digits, digits + 2), 0);
    }
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(object->code.elf, &checksum);
    int length = (int)(object->name - object->path);
    const char *path = object->path;
    if (link) {
        try_debug_file(object, wly_format_text("%.*s%s", length, path, link), checksum);
        try_debug_file(object, wly_format_text("%.*s.debug/%s", length, path, link), checksum);
        try_debug_file(object, wly_format_text(DEBUG_ROOT "%.*s%s", length, path, link), checksum);
    }
}
