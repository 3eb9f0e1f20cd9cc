/* libbabeltrace2 refuses a whole trace if one file of it is cut short, as when its writer was
 * killed, or compressed. This makes a temporary stand-in that has their whole packets. */
#ifndef WLY_IMPORT_CTF_SALVAGE_H
#define WLY_IMPORT_CTF_SALVAGE_H

#include "base/names.h"
#include "import/ctf/graph.h"

/* All zero at first. */
struct wly_ctf_salvage {
    char *directory;            /* that holds the stand-ins, or NULL */
    struct wly_names cut_files; /* their paths there */
    bool lost_whole_file;
};

/* Replaces the paths of traces that do not open, and warns of what is left out. */
void wly_ctf_salvage(struct wly_ctf_salvage *salvage, struct wly_source *source,
                     const struct wly_ctf_plugins *plugins, struct wly_ctf_traces *traces);

/* Also removes the stand-ins. */
void wly_ctf_salvage_free(struct wly_ctf_salvage *salvage);

#endif
