/* whylate top: rates, loss and hops of a running program. */
#include "live/top.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/json.h"
#include "base/units.h"
#include "cli/consuming.h"
#include "cli/terminal.h"

#define FIXED_LINES 8 /* of a frame, besides its roles and hops */

struct screen {
    const char *path;
    bool is_json, is_terminal;
    uint64_t frames_left;
};

static double per_second(uint64_t count, uint64_t ns)
{
    return ns ? (double)count * 1e9 / (double)ns : 0;
}

static void add_rate_cell(struct wly_columns *columns, uint64_t count, uint64_t ns)
{
    double rate = per_second(count, ns);
    if (rate > 0 && rate < 10) {
        wly_cell(columns, "%.2g", rate);
    } else {
        wly_cell(columns, "%s", wly_count((uint64_t)WLY_MIN(rate + 0.5, 1e19)).text);
    }
}

static void add_time_cell(struct wly_columns *columns, const struct whylate_histogram *times,
                          double fraction)
{
    bool is_empty = whylate_histogram_count(times) == 0;
    wly_cell(columns, "%s",
             is_empty ? "-" : wly_duration(whylate_histogram_quantile(times, fraction)).text);
}

/* The last frame is of the whole run, since its own interval may be next to empty. */
static void print_roles(const struct wly_top_frame *frame, size_t room)
{
    struct wly_columns columns = {.alignment = "llrrrr"};
    wly_titles(&columns, "role|process|records/s|lost/s|records|lost");
    uint64_t ns = frame->is_last ? frame->elapsed_ns : frame->recent_ns;
    for (size_t i = 0; i < WLY_MIN(frame->role_count, room); i++) {
        const struct wly_top_role *role = &frame->roles[i];
        wly_cell(&columns, "%s", role->role);
        wly_cell(&columns, "%s", role->process);
        add_rate_cell(&columns, frame->is_last ? role->records : role->recent_records, ns);
        add_rate_cell(&columns, frame->is_last ? role->lost : role->recent_lost, ns);
        wly_cell(&columns, "%s", wly_count(role->records).text);
        wly_cell(&columns, "%s", wly_count(role->lost).text);
    }
    wly_print_columns(&columns, stdout);
}

static void print_hops(const struct wly_top_frame *frame, size_t room)
{
    struct wly_columns columns = {.alignment = "lrrrrr"};
    wly_titles(&columns, "hop|per s|p50|p99|max|max ever");
    for (size_t i = 0; i < WLY_MIN(frame->hop_count, room); i++) {
        const struct wly_top_hop *hop = &frame->hops[i];
        const struct whylate_histogram *times = frame->is_last ? hop->all : hop->recent;
        if (hop->from) {
            wly_cell(&columns, "%s → %s", hop->from, hop->to);
        } else {
            wly_cell(&columns, "whole journey");
        }
        add_rate_cell(&columns, whylate_histogram_count(times),
                      frame->is_last ? frame->elapsed_ns : frame->recent_ns);
        add_time_cell(&columns, times, 0.5);
        add_time_cell(&columns, times, 0.99);
        add_time_cell(&columns, times, 1);
        add_time_cell(&columns, hop->all, 1);
    }
    wly_print_columns(&columns, stdout);
}

static void print_frame(const struct screen *screen, const struct wly_top_frame *frame)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < frame->role_count; i++) {
        lost += frame->roles[i].lost;
    }
    fputs(screen->is_terminal ? "\033[H\033[J" : "", stdout);
    if (frame->role_count == 0) {
        wly_print(stdout, "%s: no record %s\n", screen->path,
                  frame->is_last ? "came; was recording on?" : "yet");
        return;
    }
    wly_print(stdout, "%s at %s, over %s%s; %s records lost in all\n", screen->path,
              wly_duration(frame->elapsed_ns).text, frame->is_last ? "the whole run" : "the last ",
              frame->is_last ? "" : wly_duration(frame->recent_ns).text, wly_count(lost).text);
    printf("Messages: %s complete, %s dropped, %s incomplete; %s doubtful, %s evicted\n\n",
           wly_count(frame->complete).text, wly_count(frame->dropped).text,
           wly_count(frame->incomplete).text, wly_count(frame->flagged).text,
           wly_count(frame->evicted).text);

    struct winsize size = {0};
    bool is_bounded = screen->is_terminal && !frame->is_last &&
                      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > FIXED_LINES + 1;
    size_t room = is_bounded ? (size_t)size.ws_row - FIXED_LINES : SIZE_MAX / 2;
    size_t role_room = WLY_MIN(frame->role_count, room - WLY_MIN(frame->hop_count, room / 2));
    print_roles(frame, role_room);
    putchar('\n');
    if (frame->complete > 0) {
        print_hops(frame, room - role_room);
    } else {
        puts("  No journey is complete; --from and --to name its first and end stages.");
    }
    if (frame->role_count + frame->hop_count > room) {
        printf("  and %zu more rows; --json has all\n",
               frame->role_count + frame->hop_count - room);
    }
    fputs(screen->is_terminal || frame->is_last ? "" : "\n", stdout);
}

static void write_times(struct wly_json *json, const char *key,
                        const struct whylate_histogram *times)
{
    wly_json_begin_object(json, key);
    wly_json_u64(json, "count", whylate_histogram_count(times));
    if (whylate_histogram_count(times) > 0) {
        wly_json_u64(json, "p50_ns", whylate_histogram_quantile(times, 0.5));
        wly_json_u64(json, "p99_ns", whylate_histogram_quantile(times, 0.99));
        wly_json_u64(json, "max_ns", whylate_histogram_max(times));
    }
    wly_json_end_object(json);
}

static void write_frame(const struct wly_top_frame *frame)
{
    struct wly_json json = {.file = stdout, .one_line = true};
    wly_json_begin_object(&json, NULL);
    wly_json_bool(&json, "last", frame->is_last);
    wly_json_u64(&json, "elapsed_ns", frame->elapsed_ns);
    wly_json_u64(&json, "recent_ns", frame->recent_ns);
    wly_json_u64(&json, "complete", frame->complete);
    wly_json_u64(&json, "dropped", frame->dropped);
    wly_json_u64(&json, "incomplete", frame->incomplete);
    wly_json_u64(&json, "doubtful", frame->flagged);
    wly_json_u64(&json, "evicted", frame->evicted);
    wly_json_begin_array(&json, "roles");
    for (const struct wly_top_role *role = frame->roles;
         role && role < frame->roles + frame->role_count; role++) {
        wly_json_begin_object(&json, NULL);
        wly_json_text(&json, "role", role->role);
        wly_json_text(&json, "process", role->process);
        wly_json_f64(&json, "records_per_s", per_second(role->recent_records, frame->recent_ns));
        wly_json_f64(&json, "lost_per_s", per_second(role->recent_lost, frame->recent_ns));
        wly_json_u64(&json, "records", role->records);
        wly_json_u64(&json, "lost", role->lost);
        wly_json_end_object(&json);
    }
    wly_json_end_array(&json);
    wly_json_begin_array(&json, "hops");
    for (size_t i = 1; i < frame->hop_count; i++) {
        wly_json_begin_object(&json, NULL);
        wly_json_text(&json, "from", frame->hops[i].from);
        wly_json_text(&json, "to", frame->hops[i].to);
        write_times(&json, "recent", frame->hops[i].recent);
        write_times(&json, "all", frame->hops[i].all);
        wly_json_end_object(&json);
    }
    wly_json_end_array(&json);
    wly_json_begin_object(&json, "total");
    write_times(&json, "recent", frame->hops[0].recent);
    write_times(&json, "all", frame->hops[0].all);
    wly_json_end_object(&json);
    wly_json_end_object(&json);
}

static bool show(const struct wly_top_frame *frame, void *context)
{
    struct screen *screen = context;
    if (screen->is_json) {
        write_frame(frame);
    } else {
        print_frame(screen, frame);
    }
    return fflush(stdout) == 0 && --screen->frames_left > 0;
}

static int add_top(struct whylate_pass *pass, const struct wly_arguments *arguments,
                   const char *unused_path)
{
    (void)unused_path;
    static struct screen screen;
    screen = (struct screen){.path = arguments->operands[0],
                             .is_json = wly_flag(arguments, "json") != NULL,
                             .is_terminal = isatty(STDOUT_FILENO),
                             .frames_left = UINT64_MAX};
    struct wly_top_options options = {.interval_ns = 1000000000, .show = show, .context = &screen};
    if (!wly_explain_options(arguments, &options.explain) ||
        !wly_flag_duration(arguments, "interval", &options.interval_ns) ||
        !wly_flag_u64(arguments, "frames", &screen.frames_left)) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_consumer consumer = wly_top_consumer(&options);
    struct whylate_error error;
    return whylate_pass_add(pass, &consumer, &error) < 0 ? wly_complain("%s", error.message)
                                                         : WLY_EXIT_DONE;
}

static int run(const struct wly_arguments *arguments)
{
    return wly_run_consumers(arguments, WLY_ALWAYS_FOLLOW, add_top);
}

const struct wly_command wly_command_top = {
    .name = "top",
    .summary = "Watch a running program's rates, loss and hops",
    .operands = "CAPTURE",
    .examples = "whylate top run\nwhylate top run --interval 5s --json\n",
    .options =
        (const struct wly_option[]){{"interval", "DURATION", "between frames (default: 1s)", 0},
                                    {"frames", "N", "stop after this many", 'n'},
                                    {"json", NULL, "print each frame as a line of JSON", 0},
                                    {0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
