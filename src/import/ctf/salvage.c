#include "import/ctf/salvage.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scratch.h"
#include "base/unpacker.h"

#define MAX_CUTS_TRIED 64

struct job {
    struct wly_ctf_salvage *salvage;
    struct wly_source *source;
    const struct wly_ctf_plugins *plugins;
    const char *original; /* an absolute path */
    const char *stand_in;
};

/* Gives the places where a packet may begin, by its magic number in either byte order. */
static void find_packets(const unsigned char *bytes, size_t size, size_t **places, size_t *count)
{
    WLY_ARRAY(size_t) found = {0};
    const char *magic = size > 1 && bytes[1] == 0x1F ? "\xC1\x1F\xFC\xC1" : "\xC1\xFC\x1F\xC1";
    const unsigned char *at = bytes;
    for (; (at = memmem(at, size - (size_t)(at - bytes), magic, strlen(magic))); at++) {
        *WLY_APPEND(&found) = (size_t)(at - bytes);
    }
    *places = found.items;
    *count = found.count;
}

static bool write_file(const char *path, const unsigned char *bytes, size_t size)
{
    FILE *file = fopen(path, "wbxe");
    bool is_written = file && fwrite(bytes, 1, size, file) == size;
    return file && fclose(file) == 0 && is_written;
}

/* Leaves the longest run of whole packets at `copy`, and returns its size. */
static size_t keep_whole_packets(const struct job *job, const unsigned char *bytes, size_t size,
                                 const char *copy)
{
    size_t *places;
    size_t count;
    find_packets(bytes, size, &places, &count);
    size_t kept = 0;
    bool is_written = count > 1 && write_file(copy, bytes, places[count - 1]);
    for (size_t tried = 1; is_written && !kept && tried < count && tried <= MAX_CUTS_TRIED;
         tried++) {
        size_t cut = places[count - tried];
        kept = truncate(copy, (off_t)cut) == 0 && wly_ctf_trace_opens(job->plugins, job->stand_in)
                   ? cut
                   : 0;
    }
    free(places);
    if (!kept) {
        unlink(copy);
    }
    return kept;
}

static void cut_file(const struct job *job, const char *name, const char *original, size_t size,
                     const char *copy)
{
    int file = open(original, O_RDONLY | O_CLOEXEC);
    void *bytes = file < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    size_t kept = 0;
    if (bytes != MAP_FAILED) {
        kept = keep_whole_packets(job, bytes, size, copy);
        munmap(bytes, size);
    }
    if (file >= 0) {
        close(file);
    }
    wly_names_add(&job->salvage->cut_files, copy);
    job->salvage->lost_whole_file |= !kept;
    wly_source_warn(job->source,
                    "%s is damaged or cut short: it is read up to byte %zu of %zu, the end of its "
                    "last whole packet",
                    name, kept, size);
}

/* The path of the file's content: its own, or that of a copy beside the stand-in. NULL if there is
 * no room for that. */
static char *find_content(const struct job *job, const char *name)
{
    char *path = wly_format_text("%s/%s", job->original, name);
    int packed = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (packed >= 0 && wly_is_packed(packed)) {
        char *original = path;
        path = wly_format_text("%s.%s", job->stand_in, name);
        int plain = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        int status = plain < 0 ? -1 : wly_unpack_into(original, plain);
        free(original);
        if (status == 0) {
            wly_source_warn(job->source, "%s is damaged or cut off; what comes before is read",
                            name);
        }
        if (plain < 0 || close(plain) != 0 || status < 0) {
            free(path);
            path = NULL;
        }
    }
    if (packed >= 0) {
        close(packed);
    }
    return path;
}

/* Returns whether the stand-in still opens. A file that is there plain and compressed counts once.
 */
static bool add_file(const struct job *job, const char *name)
{
    char *copy =
        wly_format_text("%s/%.*s", job->stand_in, (int)wly_unpacked_name_bytes(name), name);
    if (access(copy, F_OK) == 0) {
        free(copy);
        return true;
    }
    char *content = find_content(job, name);
    struct stat status;
    bool is_sound = content != NULL;
    if (content && stat(content, &status) == 0 && S_ISREG(status.st_mode)) {
        is_sound = symlink(content, copy) == 0;
        if (is_sound && !wly_ctf_trace_opens(job->plugins, job->stand_in)) {
            is_sound = unlink(copy) == 0 && strcmp(basename(copy), "metadata") != 0;
            if (is_sound) {
                cut_file(job, name, content, (size_t)status.st_size, copy);
            }
        }
    }
    free(content);
    free(copy);
    return is_sound;
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

static bool make_stand_in(const struct job *job)
{
    bool is_sound = mkdir(job->stand_in, S_IRWXU) == 0 && add_file(job, "metadata") &&
                    add_file(job, "metadata.gz") && add_file(job, "metadata.zst") &&
                    add_file(job, "metadata.xz") && add_file(job, "metadata.bz2");
    struct dirent **entries = NULL;
    int count = scandir(job->original, &entries, is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        is_sound = is_sound && add_file(job, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return is_sound;
}

static bool make_directory(struct wly_ctf_salvage *salvage)
{
    if (!salvage->directory) {
        char *pattern = wly_format_text("%s/whylate-XXXXXX", wly_scratch_directory());
        salvage->directory = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
        free(pattern);
    }
    return salvage->directory;
}

void wly_ctf_salvage(struct wly_ctf_salvage *salvage, struct wly_source *source,
                     const struct wly_ctf_plugins *plugins, struct wly_ctf_traces *traces)
{
    for (size_t i = 0; i < traces->paths.count; i++) {
        char **path = &traces->paths.items[i];
        if (wly_ctf_trace_opens(plugins, *path) || !make_directory(salvage)) {
            continue;
        }
        char *original = realpath(*path, NULL);
        char *stand_in = wly_format_text("%s/%zu", salvage->directory, i);
        if (original &&
            make_stand_in(&(struct job){salvage, source, plugins, original, stand_in})) {
            free(*path);
            *path = wly_copy_text(stand_in);
        }
        free(stand_in);
        free(original);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

void wly_ctf_salvage_free(struct wly_ctf_salvage *salvage)
{
    if (salvage->directory) {
        /* FTW_PHYS: links to the user's files are removed, not followed. */
        nftw(salvage->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    }
    free(salvage->directory);
    wly_names_free(&salvage->cut_files);
}
