/* Compressing a sink's chunks with zstd. */
#ifndef WLY_COLLECT_COMPRESS_H
#define WLY_COLLECT_COMPRESS_H

#include "format/chunk.h"

struct wly_compressor;

struct wly_compressor *wly_compressor_new(void);
void wly_compressor_hurry(struct wly_compressor *compressor);
void wly_compressor_free(struct wly_compressor *compressor);

/* A sink, still without its file, that uses the compressor. One thread's sinks may share one. */
struct wly_sink wly_compressing_sink(struct wly_compressor *compressor);

#endif
