/* Unpacking with the format's own library, for a file that libarchive cannot vouch for. This gives
 * every byte before a cut, and checks every sum. */
#ifndef WLY_BASE_CODEC_H
#define WLY_BASE_CODEC_H

#include <stdbool.h>
#include <stddef.h>

enum wly_packing {
    WLY_PLAIN,
    WLY_GZIP,
    WLY_ZSTD,
    WLY_XZ,
    WLY_BZIP2
};

enum wly_codec_state {
    WLY_CODEC_BETWEEN_STREAMS, /* the file may end here */
    WLY_CODEC_IN_STREAM,
    WLY_CODEC_DAMAGED
};

/* A step moves the pointers on, and takes as much off the counts. */
struct wly_flow {
    char *in, *out;
    size_t in_bytes, out_bytes;
};

struct wly_codec;

struct wly_codec *wly_codec_new(enum wly_packing packing);
void wly_codec_free(struct wly_codec *codec); /* NULL is fine */

/* No bytes in means that the file has ended. */
enum wly_codec_state wly_codec_step(struct wly_codec *codec, struct wly_flow *flow);

#endif
