/* Any bytes as the format FORMAT. Both passes must give the same records, in time order. */
#include <stdio.h>
#include <unistd.h>

#include "../text/memory_file.h"
#include "stream/source.h"

extern const struct wly_format FORMAT;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

static uint64_t digest_pass(struct whylate_reader *reader)
{
    struct whylate_batch batch;
    uint64_t latest_ns = 0;
    uint64_t digest = 0;
    while (whylate_reader_next(reader, &batch, NULL) > 0) {
        for (const struct whylate_record *at = batch.records; at < batch.records + batch.count;
             at++) {
            if (at->time_ns < latest_ns) {
                abort();
            }
            latest_ns = at->time_ns;
            digest = digest * 31 + (at->time_ns ^ at->id) + at->event;
        }
    }
    return digest;
}

#ifdef IS_CHRONON
static char directory[] = "/tmp/whylate-fuzz-XXXXXX";
static const char *const names[] = {"text-domain-a.log", "clock-manifest.json"};

static const char *path_of(size_t name)
{
    static char path[100];
    snprintf(path, sizeof path, "%s/%s", directory, names[name]);
    return path;
}

static void remove_directory(void)
{
    unlink(path_of(0));
    unlink(path_of(1));
    rmdir(directory);
}

/* The bytes are a log, then "@" and the manifest. */
static const char *save(const uint8_t *bytes, size_t count)
{
    static bool is_made;
    if (!is_made) {
        is_made = mkdtemp(directory) && atexit(remove_directory) == 0;
    }
    const uint8_t *mark = count ? memchr(bytes, '@', count) : NULL;
    size_t starts[] = {0, mark ? (size_t)(mark - bytes) + 1 : count};
    size_t ends[] = {mark ? (size_t)(mark - bytes) : count, count};
    for (size_t i = 0; i < 2; i++) {
        unlink(path_of(i));
        FILE *file = fopen(path_of(i), "wb");
        if (!file) {
            abort();
        }
        fwrite(bytes + starts[i], 1, ends[i] - starts[i], file);
        fclose(file);
    }
    return directory;
}
#else
#define save memory_file
#endif

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    /* A format ignores another's flag. */
    static const struct whylate_property slice = {"slice", "a*"};
    struct whylate_read_options options = {.settings = &slice, .setting_count = count % 4 == 0};
    struct whylate_reader *reader = wly_reader_open_as(&FORMAT, save(bytes, count), &options, NULL);
    if (reader) {
        uint64_t first = digest_pass(reader);
        if (whylate_reader_rewind(reader, NULL) == 0 && digest_pass(reader) != first) {
            abort();
        }
    }
    whylate_reader_close(reader);
    return 0;
}
