#include "record/standard_error.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <whylate/detail/warn.h>

static struct stat standard_error;
static bool has_standard_error;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Objects are listed in the order of their loading, and dlopen() comes after the loader's own. */
static int find_us_or_the_loader(struct dl_phdr_info *object, size_t size, void *is_us)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        *(bool *)is_us |=
            segment->p_type == PT_LOAD &&
            (uintptr_t)&standard_error - object->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    }
    return *(bool *)is_us || (object->dlpi_addr && object->dlpi_addr == getauxval(AT_BASE));
}

static bool is_loaded_with_the_program(void)
{
    bool is_us = false;
    dl_iterate_phdr(find_us_or_the_loader, &is_us);
    return is_us;
}

static bool is_also_the_parents(const struct stat *file)
{
    char path[40];
    struct stat parents;
    snprintf(path, sizeof path, "/proc/%d/fd/2", (int)getppid());
    return stat(path, &parents) == 0 && is_same_file(file, &parents);
}

/* Under inetd, all three descriptors are the client. */
static bool is_a_connection(const struct stat *file)
{
    struct stat input;
    return S_ISSOCK(file->st_mode) && fstat(STDIN_FILENO, &input) == 0 &&
           is_same_file(file, &input);
}

static void learn(bool is_witnessed)
{
    int saved_errno = errno;
    has_standard_error = fstat(STDERR_FILENO, &standard_error) == 0 &&
                         !is_a_connection(&standard_error) &&
                         (is_witnessed || is_also_the_parents(&standard_error));
    errno = saved_errno;
}

/* A plug-in may be loaded long after the descriptor was reused. */
static void learn_once(void)
{
    static bool has_learnt;
    if (!__atomic_exchange_n(&has_learnt, true, __ATOMIC_RELAXED)) {
        learn(is_loaded_with_the_program());
    }
}

void whylate_trust_inherited_standard_error(void)
{
    learn(fcntl(STDERR_FILENO, F_GETFD) == 0);
}

/* Another constructor may come first, and have something to say. */
__attribute__((constructor(101))) static void on_load(void)
{
    learn_once();
}

__attribute__((weak)) bool wly_may_report(void)
{
    learn_once();
    struct stat now;
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    return has_standard_error && fstat(STDERR_FILENO, &now) == 0 &&
           is_same_file(&now, &standard_error) && poll(&room, 1, 0) == 1;
}
