/* A program written for latrec: client SCENARIO DIRECTORY [ARGUMENT...]. It is valid C99 and C++,
 * includes nothing that latrec's header brings, and is built with and without its macro. */
#include <libe3/latrec.h>

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#define CHECK(condition) check(condition, #condition)

LATREC_STATIC_ASSERT(sizeof(latrec_rec) == 32, "a record");
LATREC_STATIC_ASSERT(sizeof(latrec_hdr) == LATREC_HDR_LEN, "the header");
LATREC_STATIC_ASSERT(LATREC_LIVE_ON_AIR == 0x49 && LATREC_DROP_FILTERED == 8, "the catalog");

#ifdef LIBE3_ENABLE_LATREC
static const int is_recording = 1;
#else
static const int is_recording = 0;
#endif

static void check(int holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", condition);
        exit(1);
    }
}

static void stamp_slots(uint64_t count)
{
    for (uint64_t seq = 1; seq <= count; seq++) {
        latrec_tstamp(seq, LATREC_RECORD_BEGIN, 0, 0);
    }
}

static void use_thread_ring(void)
{
    latrec_tstamp(99, LATREC_RECORD_BEGIN, 0, 0);
    latrec_ctx_set(99);
    CHECK(latrec_ctx() == 0);

    latrec_t *ring = latrec_tls_open_as("gnb.rx");
    CHECK(latrec_tls_open() == ring && !ring == !is_recording);
    CHECK(latrec_seq_next() == (is_recording ? 1 : 0));
    latrec_ctx_set(7);
    uint64_t given_ns = latrec_tnow() - 5000000;
    latrec_tstamp(UINT64_C(1) << 48 | 7, LATREC_PROCESS_BEGIN, latrec_ctx(), UINT64_MAX);
    latrec_tstamp_at(7, LATREC_RECORD_BEGIN, given_ns, 0, given_ns);
    latrec_tstamp_at(0, 0x99, latrec_tnow(), latrec_real_ns(), 0);
    CHECK(!ring || (ring->enabled && ring->idx == 3 && ring->mask == (1U << 18) - 1));
}

static void *stamp_in_thread(void *directory)
{
    latrec_set_output_dir((const char *)directory);
    latrec_tls_open_as("dapp.worker");
    stamp_slots(2);
    return NULL;
}

static void run_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static void wait_for(pid_t child)
{
    int status;
    if (child == 0) {
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

#ifndef WITHOUT_EXPLICIT_RINGS
static void use_explicit_ring(const char *directory, int closes)
{
    latrec_t ring;
    if (!getenv("WHYLATE_DIR")) {
        CHECK(latrec_open_in(&ring, "/dev/null/rings", "gnb", 12) == -1 && !ring.enabled);
        latrec_stamp(&ring, 99, LATREC_RECORD_BEGIN, 0, 0);
    }
    CHECK(latrec_open_in(&ring, directory, "gnb", 12) == 1);
    latrec_stamp(&ring, 1, LATREC_RECORD_BEGIN, 0, 0);
    pid_t child = fork();
    for (uint64_t seq = 2; seq <= (child ? 3U : 6U); seq++) {
        latrec_stamp(&ring, seq, LATREC_RECORD_BEGIN, 0, 0);
    }
    latrec_heartbeat(&ring);
    if (closes) {
        latrec_close(&ring);
        latrec_close(&ring);
        latrec_stamp(&ring, 99, LATREC_RECORD_BEGIN, 0, 0);
    }
    wait_for(child);
}
#endif

/* Stamps the records of a .latrec file that has not wrapped, at their own times. */
static void *replay(void *path)
{
    static latrec_hdr header;
    latrec_rec record;
    FILE *file = fopen((const char *)path, "r");
    CHECK(file && fread(&header, sizeof header, 1, file) == 1);
    *strrchr(header.name, '.') = '\0';
    latrec_tls_open_as(header.name);
    while (fread(&record, sizeof record, 1, file) == 1 && record.t_ns != 0) {
        latrec_tstamp_at(record.sc, (uint8_t)(record.sc >> 56), record.aux, record.aux2,
                         record.t_ns);
    }
    fclose(file);
    return NULL;
}

int main(int count, char **arguments)
{
    CHECK(count >= 3);
    const char *scenario = arguments[1];
    latrec_set_output_dir(arguments[2]);
    if (strcmp(scenario, "thread") == 0) {
        use_thread_ring();
    } else if (strcmp(scenario, "many") == 0 || strcmp(scenario, "killed") == 0) {
        latrec_tls_open_as("e3controller.l1-kpm");
        stamp_slots(strtoull(arguments[3], NULL, 10));
        CHECK(strcmp(scenario, "many") == 0 || raise(SIGKILL) == 0);
    } else if (strcmp(scenario, "late") == 0) {
        poll(NULL, 0, 500);
        latrec_tls_open_as("gnb");
        stamp_slots(10);
    } else if (strcmp(scenario, "fork") == 0) {
        latrec_tls_open_as("gnb");
        stamp_slots(10);
        pid_t child = fork();
        stamp_slots(child ? 1000 : 2000);
        wait_for(child);
    } else if (strcmp(scenario, "elsewhere") == 0) {
        latrec_tls_open();
        stamp_slots(1);
        run_thread(stamp_in_thread, arguments[3]);
    } else if (strcmp(scenario, "replay") == 0) {
        for (int i = 3; i < count; i++) {
            run_thread(replay, arguments[i]);
        }
    } else {
#ifndef WITHOUT_EXPLICIT_RINGS
        use_explicit_ring(arguments[2], strcmp(scenario, "explicit") == 0);
#endif
    }
    return 0;
}
