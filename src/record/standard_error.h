/* Descriptor 2 is not always standard error. A daemon closes it, and the number then goes to the
 * next file or socket that it opens, which a warning would corrupt. */
#ifndef WLY_RECORD_STANDARD_ERROR_H
#define WLY_RECORD_STANDARD_ERROR_H

#include <stdbool.h>

/* Whether descriptor 2 is the standard error that the program began with, and has room. The library
 * of --sockets replaces this: its program has not asked for warnings at all. */
__attribute__((visibility("hidden"))) bool wly_may_report(void);

#endif
