/* Any file is searched for any name without a crash. The input is a name, a line break, and a file.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/attach/sites.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* elf_strptr() leaks a damaged table of names. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

static void search_file(const struct wly_wanteds *wanteds, const uint8_t *bytes, size_t count)
{
    int file = memfd_create("code", MFD_CLOEXEC);
    if (write(file, bytes, count) != (ssize_t)count) {
        abort();
    }
    struct wly_code *code = wly_code_open(file, "/code");
    if (!code) {
        return;
    }
    struct wly_search search = {.wanteds = wanteds};
    struct wly_sites sites = {0};
    struct whylate_error error = {0};
    if (wly_code_find(code, &search, &sites, &error) < 0 && !*error.message) {
        abort();
    }
    wly_code_find_endings(code, &search, &sites);
    free(sites.all.items);
    wly_search_free(&search);
    wly_code_close(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = size ? memchr(data, '\n', size) : NULL;
    size_t length = end ? (size_t)(end - data) : size;
    char *name = wly_allocate(length + 1, 1);
    memcpy(name, data, length);
    struct wly_wanteds wanteds = {0};
    if (wly_wanteds_add(&wanteds, name, strchr(name, ':') != NULL, NULL) == 0 && end) {
        search_file(&wanteds, end + 1, size - length - 1);
    }
    wly_wanteds_free(&wanteds);
    free(name);
    return 0;
}
