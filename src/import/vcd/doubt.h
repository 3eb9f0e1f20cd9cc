/* What could make a waveform's answers wrong. */
#ifndef WLY_IMPORT_VCD_DOUBT_H
#define WLY_IMPORT_VCD_DOUBT_H

#include "base/memory.h"
#include "stream/source.h"

/* A row in the table of doubts, and a warning for the commands that have none. Frees `finding`. */
static inline void wly_vcd_doubt(struct wly_source *source, const char *name,
                                 enum whylate_severity severity, char *finding, const char *remedy)
{
    wly_source_doubt(source, &(struct whylate_doubt){name, severity, 1, finding, remedy});
    wly_source_warn(source, "%s. %s", finding, remedy);
    free(finding);
}

#endif
