/* Counting a capture's records from the heads of its chunks, which takes no time at any size. */
#ifndef WLY_STREAM_CAPTURE_CENSUS_H
#define WLY_STREAM_CAPTURE_CENSUS_H

#include <whylate/read.h>

/* A reader whose streams have their final counts, as long as no body is damaged. */
struct whylate_reader *wly_capture_census(const char *path, uint64_t *stored_bytes,
                                          struct whylate_error *error);

#endif
