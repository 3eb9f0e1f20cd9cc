/* Compressing a block in zlib's format, the only one that every Perfetto reader takes. */
#ifndef WLY_EXPORT_PERFETTO_DEFLATE_H
#define WLY_EXPORT_PERFETTO_DEFLATE_H

#include <stddef.h>

struct wly_deflater;

struct wly_deflater *wly_deflater_new(void);
void wly_deflater_free(struct wly_deflater *deflater); /* NULL is fine */

size_t wly_deflate_bound(size_t count);

/* `at` has room for wly_deflate_bound(count) bytes. Returns the end, or NULL for want of memory. */
char *wly_deflate(struct wly_deflater *deflater, char *at, const char *bytes, size_t count);

#endif
