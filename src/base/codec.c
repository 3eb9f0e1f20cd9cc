#include "base/codec.h"

#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

struct wly_codec {
    enum wly_packing packing;
    z_stream gzip;
    ZSTD_DStream *zstd;
    lzma_stream xz;
    bz_stream bzip2;
};

/* A library that could not start fails its first step. */
struct wly_codec *wly_codec_new(enum wly_packing packing)
{
    struct wly_codec *codec = wly_allocate(1, sizeof *codec);
    codec->packing = packing;
    inflateInit2(&codec->gzip, 16 + MAX_WBITS);
    BZ2_bzDecompressInit(&codec->bzip2, 0, 0);
    codec->zstd = ZSTD_createDStream();
    if (!codec->zstd || lzma_stream_decoder(&codec->xz, UINT64_MAX, LZMA_CONCATENATED) != LZMA_OK) {
        codec->packing = WLY_PLAIN;
    }
    return codec;
}

void wly_codec_free(struct wly_codec *codec)
{
    if (codec) {
        inflateEnd(&codec->gzip);
        lzma_end(&codec->xz);
        BZ2_bzDecompressEnd(&codec->bzip2);
        ZSTD_freeDStream(codec->zstd);
        free(codec);
    }
}

static enum wly_codec_state finish(struct wly_flow *flow, size_t in_left, size_t out_left,
                                   bool has_ended, bool goes_on)
{
    *flow = (struct wly_flow){flow->in + (flow->in_bytes - in_left),
                              flow->out + (flow->out_bytes - out_left), in_left, out_left};
    return has_ended ? WLY_CODEC_BETWEEN_STREAMS
           : goes_on ? WLY_CODEC_IN_STREAM
                     : WLY_CODEC_DAMAGED;
}

/* Three of the libraries name the members of their streams alike. */
#define AIM(stream, flow)                                                                   \
    ((stream).next_in = (void *)(flow)->in, (stream).avail_in = (unsigned)(flow)->in_bytes, \
     (stream).next_out = (void *)(flow)->out, (stream).avail_out = (unsigned)(flow)->out_bytes)

enum wly_codec_state wly_codec_step(struct wly_codec *codec, struct wly_flow *flow)
{
    switch (codec->packing) {
    case WLY_GZIP: {
        AIM(codec->gzip, flow);
        int status = inflate(&codec->gzip, Z_NO_FLUSH);
        return finish(flow, codec->gzip.avail_in, codec->gzip.avail_out,
                      status == Z_STREAM_END && inflateReset(&codec->gzip) == Z_OK,
                      status == Z_OK || status == Z_BUF_ERROR);
    }
    case WLY_ZSTD: {
        ZSTD_inBuffer in = {flow->in, flow->in_bytes, 0};
        ZSTD_outBuffer out = {flow->out, flow->out_bytes, 0};
        size_t status = ZSTD_decompressStream(codec->zstd, &out, &in);
        return finish(flow, in.size - in.pos, out.size - out.pos, !status, !ZSTD_isError(status));
    }
    case WLY_XZ: {
        AIM(codec->xz, flow);
        lzma_ret status = lzma_code(&codec->xz, flow->in_bytes ? LZMA_RUN : LZMA_FINISH);
        return finish(flow, codec->xz.avail_in, codec->xz.avail_out, status == LZMA_STREAM_END,
                      status == LZMA_OK || status == LZMA_BUF_ERROR);
    }
    case WLY_BZIP2: {
        AIM(codec->bzip2, flow);
        int status = BZ2_bzDecompress(&codec->bzip2);
        bool has_ended = status == BZ_STREAM_END && BZ2_bzDecompressEnd(&codec->bzip2) == BZ_OK &&
                         BZ2_bzDecompressInit(&codec->bzip2, 0, 0) == BZ_OK;
        return finish(flow, codec->bzip2.avail_in, codec->bzip2.avail_out, has_ended,
                      status == BZ_OK);
    }
    default:
        return WLY_CODEC_DAMAGED;
    }
}
