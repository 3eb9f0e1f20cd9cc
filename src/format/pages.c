#include "format/pages.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Before Linux 5.14. This has the kernel OR a word of each page with 0, and where that faults it
 * returns an error. */
static int write_to_each_page(char *start, const char *end, size_t page_bytes)
{
    for (char *page = start; page < end; page += page_bytes) {
        if (syscall(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE, 0, 0L, page,
                    FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_LT, 0)) < 0) {
            return -ENOSPC;
        }
    }
    return 0;
}

int wly_pages_commit(void *memory, size_t bytes)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *start = (char *)memory - (uintptr_t)memory % page_bytes;
    char *end = (char *)memory + bytes;
    if (madvise(start, (size_t)(end - start), MADV_POPULATE_WRITE) == 0) {
        return 0;
    }
    return errno == EFAULT || errno == ENOMEM ? -ENOSPC
                                              : write_to_each_page(start, end, page_bytes);
}
