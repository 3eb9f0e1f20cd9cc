/* Whether the program's memory may be touched before a system call has vouched for it. If not, the
 * program's own call is made, and fails as it would have. None of these changes errno. */
#ifndef WLY_SOCKETS_POINTERS_H
#define WLY_SOCKETS_POINTERS_H

#include <stdbool.h>
#include <stddef.h>

/* Free for what shares a page with the top of the stack, as a caller's variables mostly do. Any
 * other page costs a system call that does nothing. */
bool wly_is_readable(const void *start, size_t bytes);
bool wly_is_writable(void *start, size_t bytes);

/* Up to its terminating zero. */
bool wly_is_readable_text(const char *text);

#endif
