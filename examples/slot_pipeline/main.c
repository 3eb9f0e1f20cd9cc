/* Arguments, the sockets' directory, and the three processes. pipeline.h has the picture. */
#include <errno.h>
#include <getopt.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <libe3/latrec.h>

#include "pipeline.h"

#define MAX_SECONDS 86400
#define MAX_STALL_MS 10000
#define STAMPS_PER_SLOT 13 /* in the busiest ring, a dApp's receiver */

static const char usage[] =
    "usage: slot_pipeline [--seconds S | --slots N] [--stall PLACE:SLOT:MS]... [--skip-every N]\n"
    "                     [--output DIR] [--csv FILE]\n"
    "\n"
    "  --seconds S, --slots N  how long to run, at 2,000 slots a second (default: 2 s)\n"
    "  --stall PLACE:SLOT:MS   sleep on that slot in encode, send or dapp, as in send:1500:20\n"
    "  --skip-every N          the encoder fails on every Nth slot (default: 1999; 0: never)\n"
    "  --output DIR            the capture, unless `whylate record` runs it "
    "(default: " LATREC_DEFAULT_DIR ")\n"
    "  --csv FILE              also write and flush a row for each slot, to see what that costs\n";

volatile sig_atomic_t is_interrupted;

void fail(const char *doing)
{
    fprintf(stderr, "slot_pipeline: %s: %s\n", doing, strerror(errno));
    exit(1);
}

void stall_if_planted(const struct settings *settings, enum stall_place place, uint64_t slot)
{
    for (unsigned i = 0; i < settings->stall_count; i++) {
        const struct stall *stall = &settings->stalls[i];
        if (stall->place == place && stall->slot == slot) {
            nanosleep(&(struct timespec){(time_t)(stall->ns / 1000000000),
                                         (long)(stall->ns % 1000000000)},
                      NULL);
        }
    }
}

static _Noreturn void refuse(const char *argument)
{
    fprintf(stderr, "slot_pipeline: cannot use '%s'\n%s", argument, usage);
    exit(2);
}

/* A number from 0 to `largest`, which `ending` follows. Moves `*text` past both. */
static double take_number(const char **text, char ending, double largest, const char *argument)
{
    char *end;
    double value = strtod(*text, &end);
    if (end == *text || *end != ending || !(value >= 0 && value <= largest)) {
        refuse(argument);
    }
    *text = end + 1;
    return value;
}

static void add_stall(struct settings *settings, const char *argument)
{
    static const char *const places[] = {"encode:", "send:", "dapp:"};
    for (unsigned place = 0; place < sizeof places / sizeof *places; place++) {
        size_t length = strlen(places[place]);
        if (strncmp(argument, places[place], length) == 0 && settings->stall_count < MAX_STALLS) {
            const char *text = argument + length;
            struct stall *stall = &settings->stalls[settings->stall_count++];
            stall->place = place;
            stall->slot = (uint64_t)take_number(&text, ':', UINT32_MAX, argument);
            stall->ns = (uint64_t)(take_number(&text, '\0', MAX_STALL_MS, argument) * 1e6);
            return;
        }
    }
    refuse(argument);
}

static void parse_arguments(struct settings *settings, int count, char **arguments)
{
    static const struct option options[] = {
        {"seconds", required_argument, NULL, 't'}, {"slots", required_argument, NULL, 'n'},
        {"stall", required_argument, NULL, 's'},   {"skip-every", required_argument, NULL, 'k'},
        {"output", required_argument, NULL, 'o'},  {"csv", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},          {0}};
    const double slots_per_second = 1e9 / SLOT_NS;
    for (int option; (option = getopt_long(count, arguments, ":o:h", options, NULL)) != -1;) {
        const char *text = optarg;
        switch (option) {
        case 't':
            settings->slots =
                (uint64_t)(take_number(&text, '\0', MAX_SECONDS, optarg) * slots_per_second);
            break;
        case 'n':
            settings->slots =
                (uint64_t)take_number(&text, '\0', MAX_SECONDS * slots_per_second, optarg);
            break;
        case 's':
            add_stall(settings, optarg);
            break;
        case 'k':
            settings->skip_every = (uint64_t)take_number(&text, '\0', UINT32_MAX, optarg);
            break;
        case 'o':
            latrec_set_output_dir(optarg);
            break;
        case 'c':
            settings->csv_path = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            refuse(arguments[optind - 1]);
        }
    }
    if (optind < count) {
        refuse(arguments[optind]);
    }
}

/* Without `whylate record` nothing drains the rings, so they have to hold the whole run. */
static void size_rings(uint64_t slots)
{
    const int smallest_log2 = 12;
    const int largest_log2 = 21;
    int log2 = smallest_log2;
    while (log2 < largest_log2 && UINT64_C(1) << log2 < slots * STAMPS_PER_SLOT) {
        log2++;
    }
    char text[16];
    snprintf(text, sizeof text, "%d", log2);
    if (!getenv("WHYLATE_DIR")) {
        setenv("LATREC_ENTRIES_LOG2", text, false);
    }
}

static void interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = 1;
}

static void start_dapp(const struct settings *settings, const struct grid_rows *rows, uint8_t dapp)
{
    pid_t child = fork();
    if (child < 0) {
        fail("starting a dApp");
    }
    if (child == 0) {
        static char name[16];
        snprintf(name, sizeof name, "dapp%u", dapp);
        prctl(PR_SET_NAME, name);
        program_invocation_short_name = name;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run_dapp(settings, rows, dapp);
        exit(0);
    }
}

static void remove_sockets(const struct settings *settings, const char *directory)
{
    unlink(settings->down_address + strlen("ipc://"));
    unlink(settings->up_address + strlen("ipc://"));
    rmdir(directory);
}

int main(int count, char **arguments)
{
    struct settings settings = {.slots = 4000, .skip_every = 1999};
    parse_arguments(&settings, count, arguments);
    size_rings(settings.slots);

    /* Not under TMPDIR, which may be longer than a socket's path can be. */
    char directory[] = "/tmp/slot_pipeline.XXXXXX";
    struct grid_rows *rows = grid_rows_map();
    if (!rows || !mkdtemp(directory)) {
        fail(rows ? directory : "mapping the shared rows");
    }
    snprintf(settings.down_address, sizeof settings.down_address, "ipc://%s/down", directory);
    snprintf(settings.up_address, sizeof settings.up_address, "ipc://%s/up", directory);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = interrupt}, NULL);

    for (uint8_t dapp = 1; dapp <= DAPP_COUNT; dapp++) {
        start_dapp(&settings, rows, dapp);
    }
    run_controller(&settings, rows);
    bool succeeded = true;
    for (int status; wait(&status) > 0;) {
        succeeded &= status == 0;
    }
    remove_sockets(&settings, directory);
    return succeeded ? 0 : 1;
}
