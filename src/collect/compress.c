#include "collect/compress.h"

#include <zstd.h>

#include "base/memory.h"

/* Higher levels gain a few percent on columns of small differences, at several times the cost. */
#define LEVEL 1
#define HASTY_LEVEL (-20) /* it finds only long repeats */

struct wly_compressor {
    ZSTD_CCtx *context;
    int level; /* another thread may change it */
    WLY_ARRAY(uint8_t) packed;
};

struct wly_compressor *wly_compressor_new(void)
{
    struct wly_compressor *compressor = wly_allocate(1, sizeof *compressor);
    compressor->context = ZSTD_createCCtx();
    compressor->level = LEVEL;
    return compressor;
}

void wly_compressor_hurry(struct wly_compressor *compressor)
{
    __atomic_store_n(&compressor->level, HASTY_LEVEL, __ATOMIC_RELAXED);
}

void wly_compressor_free(struct wly_compressor *compressor)
{
    ZSTD_freeCCtx(compressor->context);
    free(compressor->packed.items);
    free(compressor);
}

static const void *compress_body(void *context, const void *body, size_t bytes,
                                 size_t *stored_bytes)
{
    struct wly_compressor *compressor = context;
    if (!compressor->context) {
        return NULL;
    }
    /* With no more room than the body takes, zstd fails where it would gain nothing. */
    WLY_RESERVE(&compressor->packed, bytes);
    *stored_bytes = ZSTD_compressCCtx(compressor->context, compressor->packed.items, bytes, body,
                                      bytes, __atomic_load_n(&compressor->level, __ATOMIC_RELAXED));
    return ZSTD_isError(*stored_bytes) ? NULL : compressor->packed.items;
}

struct wly_sink wly_compressing_sink(struct wly_compressor *compressor)
{
    return (struct wly_sink){.file = -1, .compress = compress_body, .context = compressor};
}
