/* stalls MODE: a few dozen messages, of which number 24 is held up for 80 ms in the way that MODE
 * names. The tests build it themselves, as users would, and find lines by their comments. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include <whylate/record.h>

#define MESSAGES 48
#define SLOW 24
#define STALL_US 80000
#define SEPARATE __attribute__((noinline))

static const char *mode;
static volatile uint64_t sink;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t is_held, is_wanted;
static pthread_t holder;
static atomic_uint_fast64_t handed_over;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

/* These two are exported, so that a stripped build still has their names. */
void flush_log(void);
void crunch(void);

SEPARATE void flush_log(void)
{
    char secret[] = "swordfish on the stack";
    sink = (uintptr_t)secret;
    sink += (uint64_t)usleep(STALL_US); /* flush */
}

SEPARATE void crunch(void)
{
    for (clock_t end = clock() + STALL_US; clock() < end;) {
        for (unsigned step = 0; step < 100000; step++) {
            sink += step;
        }
    }
}

static void *hold(void *nothing)
{
    whylate_thread_begin("holder");
    sem_post(&is_held);
    sem_wait(&is_wanted);
    WHYLATE_STAMP("begin", 1000, WHYLATE_TEXT("cmd", "KEYS"));
    is("mutex") ? pthread_mutex_lock(&table_lock) : pthread_rwlock_wrlock(&index_lock);
    sem_post(&is_held);
    flush_log();
    is("mutex") ? pthread_mutex_unlock(&table_lock) : pthread_rwlock_unlock(&index_lock);
    WHYLATE_STAMP("end", 1000);
    return nothing;
}

static void wait_for_lock(void)
{
    sem_post(&is_wanted);
    sem_wait(&is_held);
    if (is("mutex")) {
        pthread_mutex_lock(&table_lock); /* lock */
    } else {
        pthread_rwlock_rdlock(&index_lock);
    }
    sink++;
}

static void run_urgently(const char *name, int priority)
{
    pthread_setname_np(pthread_self(), name);
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){priority});
}

static void *hog(void *nothing)
{
    run_urgently("hog", 2);
    sem_post(&is_held);
    /* Well under a stall, since it may also keep another test's collector from looking. */
    for (clock_t end = clock() + STALL_US / 3; clock() < end;) {
    }
    return nothing;
}

/* It never stamps. It is woken just after the hog has taken its CPU, and before anybody waits. */
static void *hold_and_starve(void *nothing)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    run_urgently("starved", 1);
    pthread_t rival;
    pthread_mutex_lock(&table_lock);
    pthread_create(&rival, NULL, hog, NULL);
    sem_wait(&is_wanted);
    pthread_mutex_unlock(&table_lock);
    pthread_join(rival, NULL);
    return nothing;
}

static void wait_for_starved_holder(void)
{
    pthread_t starved;
    run_urgently("server", 3);
    pthread_create(&starved, NULL, hold_and_starve, NULL);
    sem_wait(&is_held);
    sem_post(&is_wanted);
    pthread_mutex_lock(&table_lock);
    pthread_detach(starved);
}

static void wait_for_datagram(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t bytes = sizeof address;
    int listener = socket(AF_INET, SOCK_DGRAM, 0);
    struct timeval patience = {0, STALL_US};
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (bind(listener, (struct sockaddr *)&address, bytes) == 0 &&
        getsockname(listener, (struct sockaddr *)&address, &bytes) == 0) {
        printf("%u\n", ntohs(address.sin_port));
        sink += (uint64_t)recv(listener, &address, 1, 0);
    }
}

/* The server never answers. */
static void wait_for_reply(void)
{
    struct sockaddr_un address = {AF_UNIX, "db.sock"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    struct pollfd client = {socket(AF_UNIX, SOCK_STREAM, 0), POLLIN, 0};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, 1) == 0 &&
        connect(client.fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        accept(listener, NULL, NULL) >= 0) {
        sink += (uint64_t)poll(&client, 1, STALL_US / 1000);
    }
}

/* Four fifths of the time are in the kernel, in calls of tens of milliseconds. */
static SEPARATE void make_keys(void)
{
    static char keys[16 << 20];
    for (clock_t end = clock() + (clock_t)4 * STALL_US; clock() < end;) {
        sink += (uint64_t)getrandom(keys, sizeof keys, 0);
    }
    crunch();
}

/* Its array lies over what earlier calls have left, return addresses among it. */
static SEPARATE void sleep_on_old_frames(size_t bytes)
{
    char array[bytes];
    sink = (uintptr_t)array;
    sink += (uint64_t)usleep(STALL_US);
}

static void stall(uint64_t id)
{
    if (is("sleep")) {
        flush_log();
    } else if (is("work")) {
        crunch();
    } else if (is("mutex") || is("rwlock")) {
        wait_for_lock();
    } else if (is("starved")) {
        wait_for_starved_holder();
    } else if (is("socket")) {
        wait_for_datagram();
    } else if (is("client")) {
        wait_for_reply();
    } else if (is("kernel")) {
        make_keys();
    } else if (is("alloca")) {
        sleep_on_old_frames(strlen(mode) * 40);
    } else if (is("child")) {
        sink += (uint64_t)system("exec sleep 0.2");
    } else if (is("declared")) {
        flush_log();
        WHYLATE_CAUSE("ring_transit", id);
    } else if (is("activities")) {
        WHYLATE_ACTIVITY_BEGIN("cron");
        WHYLATE_ACTIVITY_BEGIN("snapshot");
        flush_log();
        WHYLATE_ACTIVITY_END("snapshot");
        WHYLATE_ACTIVITY_END("cron");
    }
}

/* An activity around all the messages stands in the way of none. */
static void serve_singly(void)
{
    WHYLATE_ACTIVITY_BEGIN("serving");
    for (uint64_t id = 0; id < MESSAGES; id++) {
        WHYLATE_STAMP("begin", id, WHYLATE_TEXT("cmd", id == SLOW ? "SAVE" : "GET"));
        if (id == SLOW) {
            stall(id);
        }
        WHYLATE_STAMP("end", id, WHYLATE_U64("bytes", id * 10));
        usleep(1000);
    }
    WHYLATE_ACTIVITY_END("serving");
}

static void serve_in_batches(void)
{
    for (uint64_t first = 0; first < MESSAGES; first += 8) {
        for (uint64_t id = first; id < first + 8; id++) {
            WHYLATE_STAMP("applied", id);
        }
        first == SLOW ? flush_log() : (void)0;
        for (uint64_t id = first; id < first + 8; id++) {
            WHYLATE_STAMP("reply", id);
        }
        usleep(1000);
    }
}

/* Each reply comes three turns after its call, but that of the slow message after 80. */
static void run_event_loop(void)
{
    for (uint64_t turn = 0; turn < 3 * MESSAGES; turn++) {
        if (turn < 3 * MESSAGES - 3) {
            WHYLATE_STAMP("call", turn);
        }
        if (turn >= 3 && turn - 3 != SLOW) {
            WHYLATE_STAMP("reply", turn - 3);
        }
        if (turn == SLOW + 80) {
            WHYLATE_STAMP("reply", SLOW);
        }
        usleep(1000);
    }
}

static void *poll_busily(void *nothing)
{
    whylate_thread_begin("poller");
    sem_post(&is_held);
    for (uint64_t id = 0; id < MESSAGES; id++) {
        while (handed_over <= id) {
        }
        WHYLATE_STAMP("receive", id);
    }
    return nothing;
}

/* With `idle`, nothing is late: the poller only waits long for its next message. */
static void send_to_poller(void)
{
    pthread_t poller;
    pthread_create(&poller, NULL, poll_busily, NULL);
    sem_wait(&is_held);
    for (uint64_t id = 0; id < MESSAGES; id++) {
        id == SLOW &&is("idle") ? flush_log() : (void)0;
        WHYLATE_STAMP("send", id);
        id == SLOW &&is("sender") ? flush_log() : (void)0;
        handed_over++;
        usleep(1000);
    }
    pthread_join(poller, NULL);
}

int main(int argc, char **argv)
{
    mode = argc > 1 ? argv[1] : "";
    sem_init(&is_held, false, 0);
    sem_init(&is_wanted, false, 0);
    bool has_holder = is("mutex") || is("rwlock");
    if (has_holder) {
        pthread_create(&holder, NULL, hold, NULL);
        sem_wait(&is_held);
    }
    whylate_thread_begin("server");
    if (is("batch")) {
        serve_in_batches();
    } else if (is("loop")) {
        run_event_loop();
    } else if (is("sender") || is("idle")) {
        send_to_poller();
    } else {
        serve_singly();
    }
    return has_holder ? pthread_join(holder, NULL) : 0;
}
