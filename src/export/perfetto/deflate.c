/* Compression is most of a Perfetto export's time. ISA-L does it several times faster than zlib,
 * and is used if the build found it. */
#include "export/perfetto/deflate.h"

#include <zlib.h>

#include "base/memory.h"

size_t wly_deflate_bound(size_t count)
{
    return compressBound(count);
}

#ifdef WHYLATE_HAVE_ISAL
#include <isa-l/igzip_lib.h>

struct wly_deflater {
    struct isal_zstream stream;
    uint8_t workspace[ISAL_DEF_LVL1_DEFAULT];
};

static char *deflate_quickly(struct wly_deflater *deflater, char *at, const char *bytes,
                             size_t count)
{
    struct isal_zstream *stream = &deflater->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = deflater->workspace;
    stream->level_buf_size = sizeof deflater->workspace;
    stream->gzip_flag = IGZIP_ZLIB;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)bytes;
    stream->avail_in = (uint32_t)count;
    stream->next_out = (uint8_t *)at;
    stream->avail_out = (uint32_t)wly_deflate_bound(count);
    return isal_deflate_stateless(stream) == COMP_OK ? at + stream->total_out : NULL;
}
#else
struct wly_deflater {
    char unused;
};

#define deflate_quickly(deflater, at, bytes, count) ((void)(deflater), NULL)
#endif

struct wly_deflater *wly_deflater_new(void)
{
    return wly_allocate(1, sizeof(struct wly_deflater));
}

void wly_deflater_free(struct wly_deflater *deflater)
{
    free(deflater);
}

char *wly_deflate(struct wly_deflater *deflater, char *at, const char *bytes, size_t count)
{
    char *end = deflate_quickly(deflater, at, bytes, count);
    uLongf size = wly_deflate_bound(count);
    if (!end && compress2((Bytef *)at, &size, (const Bytef *)bytes, count, Z_BEST_SPEED) == Z_OK) {
        end = at + size;
    }
    return end;
}
