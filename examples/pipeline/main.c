/* Three processes joined by pipes, with a probe at every stage. Copy it to start your own.
 *
 *     producer: create, send  ->  filter: receive, forward  ->  consumer: arrive, finish
 *
 *     whylate record -o run -- build/examples/pipeline --stall forward
 *     whylate explain run
 *
 * `--stall STAGE` makes one message sleep in the hop that ends at that stage.
 */
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <whylate/record.h>

#define PERIOD_US 1000

/* The id travels with the message; that is all that the processes need to share. */
struct message {
    uint64_t id;
    uint64_t bytes;
};

static struct {
    uint64_t messages;
    const char *stall_stage;
    uint64_t stall_id, stall_ms;
} options = {.messages = 500, .stall_stage = "", .stall_id = 100, .stall_ms = 40};

static void sleep_us(uint64_t us)
{
    struct timespec time = {(time_t)(us / 1000000), (long)(us % 1000000 * 1000)};
    nanosleep(&time, NULL);
}

static void stall_before(const char *stage, const struct message *message)
{
    if (message->id == options.stall_id && strcmp(stage, options.stall_stage) == 0) {
        sleep_us(options.stall_ms * 1000);
    }
}

static void work_on(const struct message *message)
{
    for (volatile uint64_t step = 0; step < 10 * message->bytes; step++) {
    }
}

static bool take(int input, struct message *message)
{
    return read(input, message, sizeof *message) == sizeof *message;
}

static void pass_on(int output, const struct message *message)
{
    if (write(output, message, sizeof *message) != sizeof *message) {
        perror("pipeline: write");
        exit(1);
    }
}

static void produce(int output)
{
    whylate_thread_begin("producer");
    for (uint64_t id = 0; id < options.messages; id++) {
        struct message message = {id, 1000 + id * 37 % 500};
        WHYLATE_STAMP("create", id, WHYLATE_U64("bytes", message.bytes));
        work_on(&message);
        stall_before("send", &message);
        /* Before the write: after it, the next process may already have stamped. */
        WHYLATE_STAMP("send", id);
        pass_on(output, &message);
        sleep_us(PERIOD_US);
    }
}

static void filter(int input, int output)
{
    for (struct message message; take(input, &message);) {
        stall_before("receive", &message);
        WHYLATE_STAMP("receive", message.id);
        work_on(&message);
        stall_before("forward", &message);
        WHYLATE_STAMP("forward", message.id);
        pass_on(output, &message);
    }
}

static void consume(int input)
{
    for (struct message message; take(input, &message);) {
        stall_before("arrive", &message);
        WHYLATE_STAMP("arrive", message.id);
        work_on(&message);
        stall_before("finish", &message);
        WHYLATE_STAMP("finish", message.id);
    }
}

static void open_pipe(int ends[2])
{
    if (pipe(ends) != 0) {
        perror("pipeline: pipe");
        exit(1);
    }
}

/* Returns true in a new process, and false in this one once the new one is ready. Preparing a ring
 * takes milliseconds, which would otherwise make the first messages late. */
static bool start_process(const char *role)
{
    int ready[2];
    open_pipe(ready);
    pid_t child = fork();
    if (child < 0) {
        perror("pipeline: fork");
        exit(1);
    }
    if (child == 0) {
        whylate_thread_begin(role);
    }
    close(ready[1]);
    struct message nothing;
    take(ready[0], &nothing);
    close(ready[0]);
    return child == 0;
}

static bool ends_a_hop(const char *stage)
{
    static const char *const stages[] = {"send", "receive", "forward", "arrive", "finish"};
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++) {
        if (strcmp(stage, stages[i]) == 0) {
            return true;
        }
    }
    return false;
}

static bool read_number(const char *text, uint64_t *number)
{
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")];
}

static bool read_options(int argc, char **argv)
{
    static const struct option known[] = {{"messages", required_argument, NULL, 'n'},
                                          {"stall", required_argument, NULL, 's'},
                                          {"stall-id", required_argument, NULL, 'i'},
                                          {"stall-ms", required_argument, NULL, 'm'},
                                          {0}};
    bool is_good = true;
    for (int letter; is_good && (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (letter == 's') {
            options.stall_stage = optarg;
            is_good = ends_a_hop(optarg);
        } else {
            is_good = (letter == 'n' && read_number(optarg, &options.messages)) ||
                      (letter == 'i' && read_number(optarg, &options.stall_id)) ||
                      (letter == 'm' && read_number(optarg, &options.stall_ms));
        }
    }
    return is_good && optind == argc;
}

int main(int argc, char **argv)
{
    if (!read_options(argc, argv)) {
        fputs("usage: pipeline [--messages 500] [--stall send|receive|forward|arrive|finish]\n"
              "                [--stall-id 100] [--stall-ms 40]\n",
              stderr);
        return 2;
    }
    int to_consumer[2];
    open_pipe(to_consumer);
    if (start_process("consumer")) {
        close(to_consumer[1]);
        consume(to_consumer[0]);
        return 0;
    }
    int to_filter[2];
    open_pipe(to_filter);
    if (start_process("filter")) {
        close(to_filter[1]);
        filter(to_filter[0], to_consumer[1]);
        return 0;
    }
    close(to_consumer[1]);
    produce(to_filter[1]);
    close(to_filter[1]);
    while (wait(NULL) > 0) {
    }
    return 0;
}
