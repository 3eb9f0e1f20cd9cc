/* The cost of a stamp in a paced loop, for run.py to attach consumers to.
 *
 *     consumed-stamps CPU BURST PAUSE_US EVICT BURSTS [DIRECTORY]
 *
 * On that CPU it stamps BURST times and pauses (going through 4 MiB if EVICT is 1), BURSTS times
 * over, and prints a stamp's mean nanoseconds, over all bursts and over their middle half. With
 * DIRECTORY, five consumers run inside it and write there. It prints "ready" and waits for a line
 * before it starts.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <whylate/builtin.h>
#include <whylate/export.h>
#include <whylate/record.h>

#define EVICTED_BYTES (4U << 20)

static struct whylate_error error;

static void need(bool succeeded)
{
    if (!succeeded) {
        fprintf(stderr, "consumed-stamps: %s\n", error.message);
        exit(2);
    }
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void add(struct whylate_pass *pass, int status, struct whylate_consumer *consumer,
                const char *where)
{
    need(status == 0);
    consumer->where = where;
    need(whylate_pass_add(pass, consumer, &error) == 0);
}

/* The same five as run.py attaches from outside. */
static struct whylate_pass *start_consumers(struct whylate_reader *reader)
{
    struct whylate_pass *pass = whylate_pass_new(reader, NULL);
    struct whylate_statistics_options periodic = {.period_ns = 10000000, .reset = true};
    struct whylate_consumer made;
    add(pass, whylate_statistics_consumer(&made, "all.txt", NULL, &error), &made, NULL);
    add(pass, whylate_statistics_consumer(&made, "periods.csv", &periodic, &error), &made, NULL);
    add(pass, whylate_text_consumer(&made, "lines.txt", NULL, &error), &made, "bytes < 100");
    add(pass, whylate_export_consumer(&made, NULL, "records.parquet", NULL, &error), &made, NULL);
    add(pass, whylate_export_consumer(&made, NULL, "records.csv", NULL, &error), &made, NULL);
    need(whylate_pass_start(pass, &error) == 0);
    return pass;
}

static void pause_for(double ns, bool evicts)
{
    static volatile char memory[EVICTED_BYTES];
    static size_t at;
    for (double until_ns = now_ns() + ns; now_ns() < until_ns;) {
        for (int i = 0; evicts && i < 256; i++, at = (at + 64) % EVICTED_BYTES) {
            memory[at]++;
        }
    }
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(uint64_t burst, double pause_ns, bool evicts, size_t bursts)
{
    double *costs_ns = calloc(bursts, sizeof *costs_ns);
    need(costs_ns != NULL);
    double sum_ns = 0;
    uint64_t id = 0;
    for (size_t i = 0; i <= bursts; i++) {
        pause_for(pause_ns, evicts);
        double before_ns = now_ns();
        double start_ns = now_ns();
        for (uint64_t last = id + burst; id < last; id++) {
            WHYLATE_STAMP("packet", id, WHYLATE_U64("bytes", id % 1500));
        }
        double cost_ns = (now_ns() - start_ns - (start_ns - before_ns)) / (double)burst;
        if (i > 0) { /* the first burst defines the event */
            costs_ns[i - 1] = cost_ns;
            sum_ns += cost_ns;
        }
    }
    qsort(costs_ns, bursts, sizeof *costs_ns, compare);
    /* Not the median, since the clock's step is a large part of a short burst. */
    size_t trimmed = bursts / 4;
    double middle_ns = 0;
    for (size_t i = trimmed; i < bursts - trimmed; i++) {
        middle_ns += costs_ns[i] / (double)(bursts - 2 * trimmed);
    }
    printf("%f %f\n", sum_ns / (double)bursts, middle_ns);
    free(costs_ns);
}

int main(int argc, char **argv)
{
    if (argc < 6) {
        fputs("usage: consumed-stamps CPU BURST PAUSE_US EVICT BURSTS [DIRECTORY]\n", stderr);
        return 2;
    }
    whylate_thread_begin("bench");
    struct whylate_reader *reader = NULL;
    struct whylate_pass *pass = NULL;
    if (argc > 6) {
        struct whylate_read_options follow = {.follow = true, .window_ns = 1000000};
        reader = whylate_reader_open(getenv("WHYLATE_DIR"), &follow, &error);
        need(reader && chdir(argv[6]) == 0);
        pass = start_consumers(reader);
    }
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(atoi(argv[1]), &own);
    need(sched_setaffinity(0, sizeof own, &own) == 0);
    puts("ready");
    fflush(stdout);
    getchar();

    measure(strtoull(argv[2], NULL, 10), atof(argv[3]) * 1000, atoi(argv[4]),
            strtoull(argv[5], NULL, 10));
    if (pass) {
        whylate_pass_stop(pass);
        need(whylate_pass_wait(pass, &error) == 0);
        whylate_pass_free(pass);
        whylate_reader_close(reader);
    }
    return 0;
}
