/* The program of docs/tutorial.md. It forwards a packet each millisecond, and a few are late. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <whylate/record.h>

#define PACKETS 800
#define ROUTES 400000

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned tables[2][ROUTES];
static unsigned *table = tables[0];

static int compare_routes(const void *left, const void *right)
{
    unsigned a = *(const unsigned *)left;
    unsigned b = *(const unsigned *)right;
    return (a > b) - (a < b);
}

static unsigned look_up(unsigned address)
{
    pthread_mutex_lock(&table_lock);
    const unsigned *route = bsearch(&address, table, ROUTES, sizeof *table, compare_routes);
    unsigned port = route ? *route % 16 : 0;
    pthread_mutex_unlock(&table_lock);
    return port;
}

static void sort_routes(unsigned *routes)
{
    for (unsigned gap = ROUTES / 3; gap > 0; gap = gap == 2 ? 1 : gap / 3) {
        for (unsigned i = gap; i < ROUTES; i++) {
            unsigned route = routes[i];
            unsigned at = i;
            for (; at >= gap && routes[at - gap] > route; at -= gap) {
                routes[at] = routes[at - gap];
            }
            routes[at] = route;
        }
    }
}

static void reload_routes(unsigned *fresh)
{
    for (unsigned i = 0; i < ROUTES; i++) {
        fresh[i] = (unsigned)random();
    }
    pthread_mutex_lock(&table_lock);
    sort_routes(fresh);
    table = fresh;
    pthread_mutex_unlock(&table_lock);
}

static void *maintain(void *unused)
{
    whylate_thread_begin("maintenance");
    for (int round = 1; round <= 3; round++) {
        usleep(200000);
        reload_routes(tables[round % 2]);
    }
    return unused;
}

int main(void)
{
    pthread_t maintenance;
    pthread_create(&maintenance, NULL, maintain, NULL);
    whylate_thread_begin("forwarder");
    for (unsigned id = 0; id < PACKETS; id++) {
        usleep(1000);
        WHYLATE_BEGIN("receive", id);
        unsigned port = look_up(id * 2654435761U);
        WHYLATE_STAMP("routed", id, WHYLATE_U64("port", port));
        WHYLATE_END("sent", id);
    }
    return pthread_join(maintenance, NULL);
}
