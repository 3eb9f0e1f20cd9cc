#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void wly_error_set(struct whylate_error *error, const char *format, ...)
{
    if (!error) {
        return;
    }
    /* Formatted apart, so that the old message can be one of the arguments. */
    struct whylate_error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}
