#include "sockets/connection.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "sockets/lock.h"

#define CONNECTIONS_AT_ONCE 128U

static struct wly_connection **pages[WLY_MAX_DESCRIPTORS / WLY_PAGE_DESCRIPTORS];
static struct wly_connection ***volatile table_of_an_old_kernel;
struct wly_connection ***volatile *wly_connection_table = &table_of_an_old_kernel;

static struct wly_connection *free_connections;
static uint32_t lock;

static void *new_memory(size_t bytes)
{
    int saved_errno = errno;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved_errno;
    return memory == MAP_FAILED ? NULL : memory;
}

/* A child of a bare clone() would write to its parent's rings, so the kernel blanks the way in. */
void wly_connections_turn_on(void)
{
    void *page =
        wly_connection_table == &table_of_an_old_kernel ? new_memory(sizeof(void *)) : NULL;
    if (page) {
        madvise(page, sizeof(void *), MADV_WIPEONFORK);
        wly_connection_table = page;
    }
    *wly_connection_table = pages;
}

void wly_connections_turn_off(void)
{
    *wly_connection_table = NULL;
}

struct wly_connection *wly_connection_new(void)
{
    wly_lock_take(&lock);
    struct wly_connection *more =
        free_connections ? NULL : new_memory(CONNECTIONS_AT_ONCE * sizeof *more);
    for (size_t i = 0; more && i + 1 < CONNECTIONS_AT_ONCE; i++) {
        more[i].next_free = &more[i + 1];
    }
    struct wly_connection *connection = more ? more : free_connections;
    free_connections = connection ? connection->next_free : NULL;
    wly_lock_release(&lock);
    return connection;
}

void wly_connection_free(struct wly_connection *connection)
{
    const size_t kept_bytes = offsetof(struct wly_connection, descriptors);
    wly_lock_take(&connection->lock);
    __atomic_fetch_add(&connection->serial, 1, __ATOMIC_RELAXED);
    memset((char *)connection + kept_bytes, 0, sizeof *connection - kept_bytes);
    wly_lock_release(&connection->lock);
    wly_lock_take(&lock);
    connection->next_free = free_connections;
    /* Release: a child forked meanwhile uses the list without the lock. */
    __atomic_store_n(&free_connections, connection, __ATOMIC_RELEASE);
    wly_lock_release(&lock);
}

static struct wly_connection **page_for(unsigned descriptor)
{
    if (descriptor >= WLY_MAX_DESCRIPTORS) {
        return NULL;
    }
    struct wly_connection ***page = &pages[descriptor / WLY_PAGE_DESCRIPTORS];
    if (!__atomic_load_n(page, __ATOMIC_ACQUIRE)) {
        wly_lock_take(&lock);
        if (!*page) {
            __atomic_store_n(page, new_memory(WLY_PAGE_DESCRIPTORS * sizeof(void *)),
                             __ATOMIC_RELEASE);
        }
        wly_lock_release(&lock);
    }
    return *page;
}

struct wly_connection *wly_connection_bind(int descriptor, struct wly_connection *connection)
{
    struct wly_connection **page = page_for((unsigned)descriptor);
    if (!page) {
        return connection && !connection->descriptors ? connection : NULL;
    }
    if (connection) {
        __atomic_fetch_add(&connection->descriptors, 1, __ATOMIC_RELAXED);
    }
    struct wly_connection *earlier = __atomic_exchange_n(
        &page[(unsigned)descriptor % WLY_PAGE_DESCRIPTORS], connection, __ATOMIC_ACQ_REL);
    return earlier && !__atomic_sub_fetch(&earlier->descriptors, 1, __ATOMIC_ACQ_REL) ? earlier
                                                                                      : NULL;
}

int wly_next_connected(unsigned first)
{
    for (unsigned at = first; at < WLY_MAX_DESCRIPTORS; at++) {
        if (!__atomic_load_n(&pages[at / WLY_PAGE_DESCRIPTORS], __ATOMIC_RELAXED)) {
            at |= WLY_PAGE_DESCRIPTORS - 1;
        } else if (wly_connection_of((int)at)) {
            return (int)at;
        }
    }
    return -1;
}
