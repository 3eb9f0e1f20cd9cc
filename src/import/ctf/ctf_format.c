/* Recognises CTF traces, as LTTng, ROS 2 and barectf write them. reader.c reads them. */
#include <dirent.h>

#include "base/error.h"
#include "base/unpacker.h"
#include "import/ctf/ctf.h"

#define PACKET_MAJOR_AT 35 /* in the header of a packet of metadata */
#define MAX_DEPTH 6
#define MAX_DIRECTORIES 2000 /* so that a wrong path, such as a home directory, fails quickly */

/* The version of CTF that a file of metadata has, or 0 if it is none. */
static int version_of_file(const char *directory, const char *name)
{
    char *path = wly_format_text("%s/%s", directory, name);
    struct wly_unpacker *file = wly_unpacker_open(path, NULL);
    free(path);
    char head[PACKET_MAJOR_AT + 1] = "";
    if (file) {
        wly_unpack(file, head, sizeof head);
        wly_unpacker_close(file);
    }
    if (memcmp(head, "\x57\x1D\xD1\x75", 4) == 0 || memcmp(head, "\x75\xD1\x1D\x57", 4) == 0) {
        return head[PACKET_MAJOR_AT] == 2 ? 2 : 1;
    }
    return *head == '\x1E' ? 2 : strncmp(head, "/* C", 4) == 0;
}

static int version_of(const char *directory)
{
    static const char *const names[] = {"metadata", "metadata.gz", "metadata.zst", "metadata.xz",
                                        "metadata.bz2"};
    int version = 0;
    for (size_t i = 0; !version && i < WLY_COUNT_OF(names); i++) {
        version = version_of_file(directory, names[i]);
    }
    return version;
}

static int may_be_directory(const struct dirent *entry)
{
    return *entry->d_name != '.' && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
}

static void search(const char *directory, int depth, int *budget, struct wly_ctf_traces *traces)
{
    int version = version_of(directory);
    if (version) {
        traces->has_version_2 |= version == 2;
        *WLY_APPEND(&traces->paths) = wly_copy_text(directory);
        return;
    }
    struct dirent **entries = NULL;
    int count = depth < MAX_DEPTH ? scandir(directory, &entries, may_be_directory, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        if (traces->paths.count || --*budget > 0) {
            char *path = wly_format_text("%s/%s", directory, entries[i]->d_name);
            search(path, depth + 1, budget, traces);
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
}

void wly_ctf_find_traces(const char *directory, struct wly_ctf_traces *traces)
{
    int budget = MAX_DIRECTORIES;
    search(directory, 0, &budget, traces);
}

void wly_ctf_traces_free(struct wly_ctf_traces *traces)
{
    for (size_t i = 0; i < traces->paths.count; i++) {
        free(traces->paths.items[i]);
    }
    free(traces->paths.items);
}

static enum wly_match recognise_ctf(const struct wly_glimpse *glimpse)
{
    struct wly_ctf_traces traces = {0};
    if (glimpse->is_directory) {
        wly_ctf_find_traces(glimpse->path, &traces);
    }
    /* A capture may have somebody's CTF trace lying in it. */
    enum wly_match match = !traces.paths.count         ? WLY_NO_MATCH
                           : version_of(glimpse->path) ? WLY_CERTAIN
                                                       : WLY_PLAUSIBLE;
    wly_ctf_traces_free(&traces);
    return match;
}

#ifndef WLY_WITH_CTF
static void *refuse(struct wly_source *source, struct whylate_error *error)
{
    wly_error_set(error,
                  "%s: this whylate was built without CTF; install libbabeltrace2-dev and build it "
                  "again with -DWHYLATE_CTF=ON",
                  wly_source_path(source));
    return NULL;
}
#endif

static const struct wly_option options[] = {
    {"ros2-chains", NULL, "ROS 2: follow a message through what its callbacks publish", 0},
    {0},
};

const struct wly_format wly_format_ctf = {
    .name = "ctf",
    .description = "CTF traces, as from LTTng and ROS 2",
    .options = options,
    .recognise = recognise_ctf,
#ifdef WLY_WITH_CTF
    .open = wly_ctf_open,
    .read = wly_ctf_read,
    .rewind = wly_ctf_rewind,
    .close = wly_ctf_close,
#else
    .open = refuse,
#endif
};
