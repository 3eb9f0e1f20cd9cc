/* whylate-nr: runs a scenario of the NR model, and saves its slot trace. */
#include "report.h"
#include "usage.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/output.h"
#include "base/units.h"

#include <whylate/nr_tables.h>
#include <whylate/stream.h>

#include <ctype.h>
#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    EXIT_BAD_INPUT = 2,
    OPEN_DIRECTORIES = 8
};

struct request {
    WLY_ARRAY(struct whylate_property) settings;
    const char *scenario_path, *capture, *stem, *format, *traced, *input, *manual, *shell;
    bool show, json, help, version;
};

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number)
{
    interrupted = signal_number;
}

/* A message may quote a file, whose control characters must not steer the terminal. */
static void complain(const char *kind, const char *message)
{
    fprintf(stderr, "whylate-nr: %s", kind);
    for (; *message != '\0'; message++) {
        fputc(iscntrl((unsigned char)*message) ? '?' : *message, stderr);
    }
    fputc('\n', stderr);
}

static int take_flag(struct request *request, int flag, struct whylate_error *error)
{
    char *equals = flag == FLAG_SET ? strchr(optarg, '=') : NULL;
    if (flag == FLAG_SET && equals == NULL) {
        return wly_fail(error, "--set %s has no value; write KEY=VALUE", optarg);
    }
    if (flag == FLAG_SET) {
        *equals = '\0';
        *WLY_APPEND(&request->settings) = (struct whylate_property){optarg, equals + 1};
    } else if (flag <= FLAG_THREADS) {
        *WLY_APPEND(&request->settings) =
            (struct whylate_property){usage_options[flag].name, optarg};
    }
    request->capture = flag == FLAG_TRACE ? optarg : request->capture;
    request->stem = flag == FLAG_TABLES ? optarg : request->stem;
    request->format = flag == FLAG_FORMAT ? optarg : request->format;
    request->traced = flag == FLAG_TRACE_UES ? optarg : request->traced;
    request->input = flag == FLAG_FROM ? optarg : request->input;
    request->manual = flag == FLAG_MANUAL ? optarg : request->manual;
    request->shell = flag == FLAG_COMPLETION ? optarg : request->shell;
    request->show |= flag == FLAG_SHOW;
    request->json |= flag == FLAG_JSON;
    request->help |= flag == FLAG_HELP;
    request->version |= flag == FLAG_VERSION;
    return 0;
}

static int parse_arguments(struct request *request, int argc, char **argv,
                           struct whylate_error *error)
{
    struct option flags[FLAGS + 1] = {0};
    for (int flag = 0; flag < FLAGS; flag++) {
        const struct wly_option *option = &usage_options[flag];
        flags[flag] = (struct option){option->name, option->value != NULL, NULL, flag};
    }
    for (int code; (code = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (code == '?' || code == ':') {
            return wly_fail(error, "%s %s; see `whylate-nr --help`", argv[optind - 1],
                            code == ':' ? "needs a value" : "is not a flag");
        }
        if (take_flag(request, code == 'h' ? FLAG_HELP : code, error) < 0) {
            return -1;
        }
    }
    if (argc - optind > 1) {
        return wly_fail(error, "%s would be a second scenario; give one, and --set for changes",
                        argv[optind + 1]);
    }
    request->scenario_path = argv[optind];
    if (strcmp(request->format, "csv") != 0 && strcmp(request->format, "parquet") != 0) {
        return wly_fail(error, "--format cannot be %s; use csv or parquet", request->format);
    }
    if (request->input != NULL && request->stem == NULL) {
        return wly_fail(error, "--from only makes tables; add --tables STEM");
    }
    return 0;
}

static bool has_value(const struct whylate_nr_scenario *scenario, const char *key,
                      const char *value)
{
    char *actual = whylate_nr_scenario_get(scenario, key);
    bool same = strcmp(actual, value) == 0;
    free(actual);
    return same;
}

/* The first number in a key's value. */
static long number_of(const struct whylate_nr_scenario *scenario, const char *key)
{
    char *value = whylate_nr_scenario_get(scenario, key);
    long number = strtol(value + (value[0] == '['), NULL, 10);
    free(value);
    return number;
}

static int apply_settings(struct whylate_nr_scenario *scenario, const struct request *request,
                          bool presets, struct whylate_error *error)
{
    for (size_t i = 0; i < request->settings.count; i++) {
        const struct whylate_property *setting = &request->settings.items[i];
        if ((strcmp(setting->key, "preset") == 0) == presets &&
            whylate_nr_scenario_set(scenario, setting->key, setting->value, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Presets override the file, as any flag does, and the other flags override them. */
static int fill_scenario(struct whylate_nr_scenario *scenario, const struct request *request,
                         struct whylate_error *error)
{
    if ((request->scenario_path != NULL &&
         whylate_nr_scenario_load(scenario, request->scenario_path, error) < 0) ||
        apply_settings(scenario, request, true, error) < 0 ||
        apply_settings(scenario, request, false, error) < 0) {
        return -1;
    }
    if (request->show || !has_value(scenario, "message_bytes", "null") ||
        !has_value(scenario, "traffic", "[]")) {
        return 0;
    }
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%ld", number_of(scenario, "msg_sizes"));
    return whylate_nr_scenario_set(scenario, "message_bytes", bytes, error);
}

static void show(const struct whylate_nr_scenario *scenario)
{
    for (size_t i = 0; whylate_nr_scenario_key(i) != NULL; i++) {
        char *value = whylate_nr_scenario_get(scenario, whylate_nr_scenario_key(i));
        printf("%s: %s\n", whylate_nr_scenario_key(i), value);
        free(value);
    }
}

static bool parse_index(const char *text, int *index)
{
    uint64_t number = 0;
    bool is_all = strcmp(text, "all") == 0;
    bool valid = is_all || (wly_parse_u64(text, &number) && number <= INT32_MAX);
    *index = is_all ? WHYLATE_NR_ALL : (int)number;
    return valid;
}

/* A UE without an env is in env 0, but `all` alone is every UE of every env. */
static int attach(struct whylate_nr *nr, const char *traced, struct whylate_error *error)
{
    char *list = wly_copy_text(strcmp(traced, "all") == 0 ? "all:all" : traced);
    int status = 0;
    for (char *rest = list, *item; status == 0 && (item = strsep(&rest, ",")) != NULL;) {
        const char *env_text = strchr(item, ':') != NULL ? strsep(&item, ":") : "0";
        int env;
        int ue;
        if (parse_index(env_text, &env) && parse_index(item, &ue)) {
            status = whylate_nr_trace_attach(nr, env, ue, error);
        } else {
            status = wly_fail(
                error, "--trace-ues cannot be %s; write pairs such as 0:0,5:2 or 1:all", traced);
        }
    }
    free(list);
    return status;
}

static int save_tables(const struct request *request, const char *input,
                       struct whylate_error *error)
{
    struct whylate_reader *reader = whylate_reader_open(input, NULL, error);
    if (reader == NULL) {
        return -1;
    }
    struct whylate_nr_tables *tables = whylate_nr_tables_read(reader, error);
    for (size_t i = 0; whylate_reader_warning(reader, i) != NULL; i++) {
        complain("warning: ", whylate_reader_warning(reader, i));
    }
    whylate_reader_close(reader);
    int status =
        tables != NULL ? whylate_nr_tables_save(tables, request->stem, request->format, error) : -1;
    whylate_nr_tables_free(tables);
    return status;
}

static int64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* An interrupt ends the run after the current step, and keeps what was traced. */
static void run_steps(struct whylate_nr *nr, long steps, struct report *report)
{
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    for (long step = 0; step < steps && !interrupted; step++) {
        int64_t start_ns = now_ns();
        if (report_block(report) != NULL) {
            whylate_nr_step_observed(nr, report_block(report));
        } else {
            whylate_nr_step(nr);
        }
        report_add_step(report, now_ns() - start_ns);
    }
}

static void print_result(const struct request *request, const struct report *report, bool truncated)
{
    if (truncated) {
        fputs("whylate-nr: warning: the trace stopped at its cap; trace fewer UEs, or raise it "
              "with --set max_events=N\n",
              stderr);
    }
    if (request->json) {
        report_print_json(report, truncated);
        return;
    }
    report_print(report);
    if (request->capture != NULL) {
        printf("\nNext: whylate explain %s\n", request->capture);
    } else if (request->stem != NULL) {
        printf("\nNext: whylate explain %s.%s\n", request->stem, request->format);
    }
}

static int run_traced(struct whylate_nr *nr, const struct request *request, long steps,
                      const char *capture, struct whylate_error *error)
{
    bool traces = capture != NULL || whylate_recorder_default() != NULL;
    if (!traces && request->traced != NULL) {
        return wly_fail(error,
                        "--trace-ues has nowhere to save its trace; add --trace or --tables");
    }
    const char *traced = request->traced != NULL ? request->traced : "0:all";
    if (traces &&
        (whylate_nr_trace_open(nr, capture, error) < 0 || attach(nr, traced, error) < 0)) {
        whylate_nr_trace_close(nr, NULL);
        return -1;
    }
    struct report *report = report_new(nr);
    run_steps(nr, steps, report);
    bool truncated = whylate_nr_trace_truncated(nr);
    int status = whylate_nr_trace_close(nr, error);
    if (status == 0 && request->stem != NULL) {
        status = save_tables(request, capture, error);
    }
    if (status == 0) {
        print_result(request, report, truncated);
    }
    report_free(report);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* Tables are made from a capture, which is a temporary one unless it is wanted too. */
static int run(struct whylate_nr *nr, const struct request *request, long steps,
               struct whylate_error *error)
{
    if (request->capture != NULL || request->stem == NULL) {
        return run_traced(nr, request, steps, request->capture, error);
    }
    char *directory = wly_format_text("%s.capture-XXXXXX", request->stem);
    int status;
    if (mkdtemp(directory) != NULL) {
        status = run_traced(nr, request, steps, directory, error);
        nftw(directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    } else {
        status = wly_fail(error, "%s: cannot write there: %s; choose another --tables",
                          request->stem, strerror(errno));
    }
    free(directory);
    return status;
}

static int simulate(const struct whylate_nr_scenario *scenario, const struct request *request,
                    struct whylate_error *error)
{
    struct whylate_nr *nr = whylate_nr_new(scenario, error);
    if (nr == NULL) {
        struct whylate_error cause = *error;
        return request->scenario_path != NULL
                   ? wly_fail(error, "%s: %s", request->scenario_path, cause.message)
                   : -1;
    }
    if (whylate_nr_info(nr)->cells > 1 && has_value(scenario, "noise_model", "fixed")) {
        fputs("whylate-nr: note: the cells do not interfere unless you --set noise_model=thermal\n",
              stderr);
    }
    int status = run(nr, request, number_of(scenario, "steps"), error);
    whylate_nr_free(nr);
    return status;
}

static int make_directory_of(const char *stem, struct whylate_error *error)
{
    const char *slash = stem != NULL ? strrchr(stem, '/') : NULL;
    if (slash == NULL || slash == stem) {
        return 0;
    }
    char *directory = wly_format_text("%.*s", (int)(slash - stem), stem);
    int status = wly_make_directories(directory, error);
    free(directory);
    return status;
}

static int serve(const struct request *request, struct whylate_error *error)
{
    if (request->help) {
        usage_print_help();
        return 0;
    }
    if (request->version) {
        puts("whylate-nr " WHYLATE_VERSION);
        return 0;
    }
    if (request->manual != NULL) {
        return usage_write_manual(request->manual, error);
    }
    if (request->shell != NULL) {
        return usage_print_completion(request->shell, error);
    }
    if (make_directory_of(request->stem, error) < 0) {
        return -1;
    }
    if (request->input != NULL) {
        return save_tables(request, request->input, error);
    }
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    int status = fill_scenario(scenario, request, error);
    if (status == 0 && request->show) {
        show(scenario);
    } else if (status == 0) {
        status = simulate(scenario, request, error);
    }
    whylate_nr_scenario_free(scenario);
    return status;
}

int main(int argc, char **argv)
{
    struct request request = {.format = "csv"};
    struct whylate_error error;
    int status = parse_arguments(&request, argc, argv, &error) == 0 ? serve(&request, &error) : -1;
    free(request.settings.items);
    if (status == 0 && fflush(stdout) != 0) {
        status = wly_fail(&error, "standard output: %s; check where it leads", strerror(errno));
    }
    if (status < 0) {
        complain("", error.message);
        return EXIT_BAD_INPUT;
    }
    return interrupted ? 128 + interrupted : 0;
}
