/* Filling in a whylate_error. */
#ifndef WLY_BASE_ERROR_H
#define WLY_BASE_ERROR_H

#include <whylate/error.h>

void wly_error_set(struct whylate_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same with the value -1, for `return wly_fail(error, "%s: cause; remedy", path)`. */
#define wly_fail(...) (wly_error_set(__VA_ARGS__), -1)

#endif
