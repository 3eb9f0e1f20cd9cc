/* CTF traces through libbabeltrace2. Every event is a note, for rules to give a meaning to. */
#ifndef WLY_IMPORT_CTF_CTF_H
#define WLY_IMPORT_CTF_CTF_H

#include "base/memory.h"
#include "stream/source.h"

/* The directories that hold a `metadata` file. */
struct wly_ctf_traces {
    WLY_ARRAY(char *) paths;
    bool has_version_2;
};

/* Looks in `directory` and a few levels below, as deep as an LTTng session nests its traces. */
void wly_ctf_find_traces(const char *directory, struct wly_ctf_traces *traces);
void wly_ctf_traces_free(struct wly_ctf_traces *traces);

/* The calls of struct wly_format. */
void *wly_ctf_open(struct wly_source *source, struct whylate_error *error);
int wly_ctf_read(void *state, struct whylate_error *error);
int wly_ctf_rewind(void *state, struct whylate_error *error);
void wly_ctf_close(void *state);

/* The texts of ros2.yaml and ros2-chains.yaml. */
extern const char wly_ros2_rules[];
extern const char wly_ros2_chains_rules[];

#endif
