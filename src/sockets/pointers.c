#include "sockets/pointers.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sockets/next.h"

#define LEAST_PAGE_BYTES 4096U

/* The kernel compares the word, or adds 0 to it, and nobody waits on it to be woken. Any filter of
 * system calls lets futex() through, which cannot be said of process_vm_readv(). */
static bool does_kernel_accept(uintptr_t word, bool writes)
{
    int saved_errno = errno;
    uint32_t own = 0;
    long result =
        writes
            ? WLY_NEXT(syscall)(SYS_futex, &own, (long)FUTEX_WAKE_OP_PRIVATE, 0L, 0L, word,
                                (long)FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0))
            : WLY_NEXT(syscall)(SYS_futex, word, (long)FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, &own, 0L);
    bool accepts = result >= 0 || errno != EFAULT;
    errno = saved_errno;
    return accepts;
}

static bool is_usable(uintptr_t start, size_t bytes, bool writes)
{
    uintptr_t own_page = (uintptr_t)&start / LEAST_PAGE_BYTES;
    if (bytes > UINTPTR_MAX - LEAST_PAGE_BYTES || start > UINTPTR_MAX - LEAST_PAGE_BYTES - bytes) {
        return false;
    }
    for (uintptr_t at = start; at < start + bytes; at = (at | (LEAST_PAGE_BYTES - 1)) + 1) {
        if (at / LEAST_PAGE_BYTES != own_page &&
            !does_kernel_accept(at - at % sizeof(uint32_t), writes)) {
            return false;
        }
    }
    return true;
}

bool wly_is_readable(const void *start, size_t bytes)
{
    return is_usable((uintptr_t)start, bytes, false);
}

bool wly_is_writable(void *start, size_t bytes)
{
    return is_usable((uintptr_t)start, bytes, true);
}

bool wly_is_readable_text(const char *text)
{
    for (size_t bytes; wly_is_readable(text, 1); text += bytes) {
        bytes = LEAST_PAGE_BYTES - (uintptr_t)text % LEAST_PAGE_BYTES;
        if (strnlen(text, bytes) < bytes) {
            return true;
        }
    }
    return false;
}
