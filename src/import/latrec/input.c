/* Finding the rings of an input: its .latrec files, and the streams of its captures. */
#include "import/latrec/input.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/pipes.h"
#include "base/scratch.h"
#include "stream/reader.h"

#define STREAM_BYTES_PER_STAMP 48U

extern const struct wly_format wly_format_capture;

static bool has_suffix(const char *name)
{
    size_t bytes = wly_unpacked_name_bytes(name);
    size_t suffix_bytes = strlen(WLY_LATREC_SUFFIX);
    return bytes > suffix_bytes &&
           strncmp(name + bytes - suffix_bytes, WLY_LATREC_SUFFIX, suffix_bytes) == 0;
}

static int is_ring_entry(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && has_suffix(entry->d_name);
}

static int compare_bytewise(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool begins_with_magic(const char *path)
{
    uint32_t magic = 0;
    FILE *file = fopen(wly_readable_path(path), "rbe");
    bool matches = file && fread(&magic, sizeof magic, 1, file) == 1 && magic == WLY_LATREC_MAGIC;
    if (file) {
        fclose(file);
    }
    return matches;
}

bool wly_latrec_has_files(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory) {
        return has_suffix(path) || begins_with_magic(path);
    }
    const struct dirent *entry;
    do {
        entry = readdir(directory);
    } while (entry && !is_ring_entry(entry));
    closedir(directory);
    return entry != NULL;
}

bool wly_latrec_is_capture(const char *path)
{
    struct wly_glimpse glimpse = {path, is_directory(path), "", 0};
    if (wly_format_capture.recognise(&glimpse) != WLY_CERTAIN) {
        return false;
    }
    struct whylate_reader *reader = wly_reader_open_as(&wly_format_capture, path, NULL, NULL);
    bool has_stamps = reader && whylate_reader_property(reader, WHYLATE_LATREC_PROPERTY);
    whylate_reader_close(reader);
    return has_stamps;
}

/* A name's last part is its thread id, if it is a number. */
static void split_name(struct wly_latrec_ring *ring)
{
    ring->role = wly_copy_text(ring->name);
    char *last_dot = strrchr(ring->role, '.');
    size_t digits = last_dot ? strspn(last_dot + 1, "0123456789") : 0;
    if (digits > 0 && digits < 10 && last_dot[digits + 1] == '\0') {
        ring->tid = strtol(last_dot + 1, NULL, 10);
        *last_dot = '\0';
    }
}

static struct wly_latrec_ring *add_ring(struct wly_latrec_input *input, uint32_t path_index)
{
    struct wly_latrec_ring *ring = wly_allocate(1, sizeof *ring);
    ring->input = path_index;
    ring->process = input->rings.count;
    *WLY_APPEND(&input->rings) = ring;
    return ring;
}

static void add_file(struct wly_latrec_input *input, const char *path, uint32_t path_index)
{
    struct wly_latrec_file file;
    struct whylate_error refusal;
    if (wly_latrec_file_open(&file, path, &refusal) != 0) {
        *WLY_APPEND(&input->refusals) = wly_copy_text(refusal.message);
        return;
    }
    struct wly_latrec_ring *ring = add_ring(input, path_index);
    const char *slash = strrchr(path, '/');
    ring->file = file;
    const char *name = slash ? slash + 1 : path;
    ring->file_name = wly_format_text("%.*s", (int)wly_unpacked_name_bytes(name), name);
    ring->name = wly_format_text("%.*s", (int)sizeof file.header.name, file.header.name);
    split_name(ring);
    wly_latrec_merge_add_file(input->merge, ring->process);
}

static int add_directory(struct wly_latrec_input *input, const char *path, uint32_t path_index,
                         struct whylate_error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_ring_entry, compare_bytewise);
    bool fits = count >= 0 && input->rings.count + count <= WLY_LATREC_MAX_FILES;
    for (int i = 0; i < count; i++) {
        /* Of a ring that is there both plain and compressed, the plain one comes just before. */
        size_t name_bytes = wly_unpacked_name_bytes(entries[i]->d_name);
        bool is_copy = i > 0 && wly_unpacked_name_bytes(entries[i - 1]->d_name) == name_bytes &&
                       strncmp(entries[i - 1]->d_name, entries[i]->d_name, name_bytes) == 0;
        if (fits && !is_copy) {
            char *file_path = wly_format_text("%s/%s", path, entries[i]->d_name);
            add_file(input, file_path, path_index);
            free(file_path);
        }
    }
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free(entries);
    if (count < 0) {
        return wly_fail(error, "%s: cannot list it; check its permissions", path);
    }
    return fits ? 0
                : wly_fail(error, "%s: more than %u rings; give each run a directory of its own",
                           path, WLY_LATREC_MAX_FILES);
}

uint32_t wly_latrec_add_stream(struct wly_latrec_input *input, const struct whylate_reader *capture,
                               uint32_t stream, uint32_t path_index)
{
    const struct whylate_stream_info *info = whylate_reader_stream(capture, stream);
    struct wly_latrec_ring *ring = add_ring(input, path_index);
    uint32_t number = ring->process;
    ring->capture = capture;
    ring->stream = info;
    /* An explicit ring has the whole name that its program chose. */
    ring->name = info->tid ? wly_format_text("%s.%" PRId64, info->role, info->tid)
                           : wly_copy_text(info->role);
    split_name(ring);
    for (uint32_t other = number; other-- > 0;) {
        const struct wly_latrec_ring *earlier = input->rings.items[other];
        if (earlier->capture == capture && earlier->stream->pid == info->pid &&
            strcmp(earlier->stream->host, info->host) == 0) {
            ring->process = earlier->process;
            break;
        }
    }
    return number;
}

static int add_path(struct wly_latrec_input *input, const char *path, uint32_t path_index,
                    const struct whylate_read_options *options, struct whylate_error *error)
{
    if (!is_directory(path)) {
        if (wly_latrec_has_files(path)) {
            add_file(input, path, path_index);
        }
        return 0;
    }
    if (add_directory(input, path, path_index, error) != 0) {
        return -1;
    }
    if (wly_latrec_is_capture(path)) {
        struct whylate_reader *capture =
            wly_reader_open_as(&wly_format_capture, path, options, error);
        if (!capture) {
            return -1;
        }
        *WLY_APPEND(&input->captures) = capture;
        wly_latrec_merge_add_capture(input->merge, capture, path_index);
    }
    return 0;
}

struct wly_latrec_input *wly_latrec_open(const struct whylate_reader *reader,
                                         struct whylate_error *error)
{
    struct whylate_read_options one_path = reader->options;
    one_path.more_path_count = 0;
    struct wly_latrec_input *input = wly_allocate(1, sizeof *input);
    input->merge = wly_latrec_merge_new();
    for (size_t i = 0; wly_reader_path_at(reader, i); i++) {
        if (add_path(input, wly_reader_path_at(reader, i), i, &one_path, error) != 0) {
            wly_latrec_close(input);
            return NULL;
        }
    }
    if (input->rings.count > 0 || input->captures.count > 0) {
        return input;
    }
    if (input->refusals.count > 0) {
        wly_error_set(error, "%s", input->refusals.items[0]);
    } else {
        wly_error_set(error,
                      "%s: holds no latrec stamps; give a directory of .latrec rings, or one that "
                      "a program wrote through <libe3/latrec.h>",
                      whylate_reader_path(reader));
    }
    wly_latrec_close(input);
    return NULL;
}

static uint64_t number_property(const struct whylate_reader *capture, const char *key)
{
    const char *text = whylate_reader_property(capture, key);
    uint64_t value = 0;
    return text && wly_parse_u64(text, &value) ? value : 0;
}

struct wly_latrec_header wly_latrec_header_of(const struct wly_latrec_ring *ring)
{
    if (!ring->stream) {
        return ring->file.header;
    }
    uint64_t capacity = ring->stream->ring_bytes / STREAM_BYTES_PER_STAMP;
    return (struct wly_latrec_header){
        .magic = WLY_LATREC_MAGIC,
        .version = 2,
        .entries = capacity ? UINT64_C(1) << (63 - __builtin_clzll(capacity)) : 0,
        .rec_count = ring->stream->records + ring->stream->lost,
        .rec_size = sizeof(struct wly_latrec_slot),
        .t0_mono_ns = number_property(ring->capture, "wall_clock_monotonic_ns"),
        .t0_real_ns = number_property(ring->capture, "wall_clock_realtime_ns"),
        .t1_mono_ns = number_property(ring->capture, "wall_clock_monotonic_last_ns"),
        .t1_real_ns = number_property(ring->capture, "wall_clock_realtime_last_ns"),
    };
}

void wly_latrec_close(struct wly_latrec_input *input)
{
    if (!input) {
        return;
    }
    for (size_t i = 0; i < input->rings.count; i++) {
        struct wly_latrec_ring *ring = input->rings.items[i];
        wly_latrec_file_close(&ring->file);
        free(ring->name);
        free(ring->role);
        free(ring->file_name);
        free(ring->process_name);
        free(ring);
    }
    for (size_t i = 0; i < input->captures.count; i++) {
        whylate_reader_close(input->captures.items[i]);
    }
    for (size_t i = 0; i < input->refusals.count; i++) {
        free(input->refusals.items[i]);
    }
    wly_latrec_merge_free(input->merge);
    free(input->rings.items);
    free(input->captures.items);
    free(input->refusals.items);
    free(input);
}
