/* Journeys as a Kanata log, for the pipeline viewer Konata. A journey is an instruction, its hops
 * are the stages of lane 0, and its declared waits those of lane 1.
 *
 * A log is in order of time, and journeys come in no order, so the commands are held and sorted.
 * Konata holds them all too. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/output.h"
#include "base/units.h"
#include "base/words.h"
#include "export/scope.h"

#define WLY_KANATA_MAX_COMMANDS 50000000U

/* Without a clock, a cycle is the power of ten that gives the mean journey at least so many. */
#define LEAST_MEAN_CYCLES 20

struct command {
    uint64_t cycle; /* until the end: ticks on an exact clock, or else nanoseconds */
    uint32_t stream;
    uint32_t journey;
    uint32_t order;
    uint32_t text;
    char letter;
    uint8_t number; /* a lane, or whether it is flushed */
};

struct kanata {
    struct wly_export export;
    struct wly_scope scope;
    struct wly_output *output;
    WLY_ARRAY(struct command) commands;
    WLY_ARRAY(uint64_t) ids;
    struct wly_names texts;
    double total_ns;
};

static const struct whylate_exact_clock *clock_of(const struct kanata *kanata, uint32_t stream)
{
    return whylate_reader_stream(kanata->scope.reader, stream)->clock;
}

static void add(struct kanata *kanata, const struct whylate_record *when, char letter,
                uint8_t number, const char *text)
{
    const uint32_t order = (uint32_t)kanata->commands.count;
    *WLY_APPEND(&kanata->commands) = (struct command){
        .cycle = clock_of(kanata, when->stream) ? when->ticks : when->time_ns,
        .stream = when->stream,
        .journey = (uint32_t)kanata->ids.count - 1,
        .order = order,
        .text = wly_names_add(&kanata->texts, text),
        .letter = letter,
        .number = number,
    };
}

static const struct whylate_event *event_of(const struct kanata *kanata,
                                            const struct whylate_record *record)
{
    return whylate_reader_event(kanata->scope.reader, record->event);
}

/* The text of its stages and its drop, such as an instruction's disassembly; or else its id. */
static void add_label(struct kanata *kanata, const struct whylate_journey *journey,
                      const struct whylate_record *first)
{
    for (size_t i = 0; i < journey->record_count; i++) {
        const struct whylate_event *event = event_of(kanata, journey->records[i]);
        for (uint32_t field = 0; event->kind != WHYLATE_KIND_CAUSE && field < event->field_count;
             field++) {
            if (event->fields[field].type == WHYLATE_TYPE_TEXT) {
                add(kanata, first, 'L', 0, whylate_record_text(journey->records[i], (int)field));
                return;
            }
        }
    }
    char buffer[WHYLATE_ID_TEXT_BYTES];
    add(kanata, first, 'L', 0, whylate_reader_id_text(kanata->scope.reader, journey->id, buffer));
}

/* Returns the record at which the journey ends: `last`, unless it waited on or was dropped later.
 */
static const struct whylate_record *add_waits(struct kanata *kanata,
                                              const struct whylate_journey *journey,
                                              const struct whylate_record *first,
                                              const struct whylate_record *last)
{
    const struct whylate_record *previous = NULL;
    for (size_t i = 0; i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        const struct whylate_event *event = event_of(kanata, record);
        const bool is_inside =
            record->time_ns <= last->time_ns || journey->status != WHYLATE_COMPLETE;
        if (record->id != first->id || record->time_ns < first->time_ns || !is_inside ||
            event->kind == WHYLATE_KIND_NOTE) {
            continue;
        }
        const char *cause =
            *event->cause || event->kind != WHYLATE_KIND_CAUSE ? event->cause : event->name;
        const bool has_length =
            previous && (previous->time_ns < record->time_ns ||
                         (previous->stream == record->stream && previous->ticks < record->ticks));
        if (has_length && *cause && !wly_is_one_of(cause, "own in_flight running unknown")) {
            add(kanata, previous, 'S', 1, cause);
            add(kanata, record, 'E', 1, cause);
        }
        previous = record;
    }
    return previous && previous->time_ns >= last->time_ns && journey->status != WHYLATE_COMPLETE
               ? previous
               : last;
}

static int add_journey(void *state, const struct whylate_journey *journey,
                       struct whylate_error *error)
{
    struct kanata *kanata = state;
    if (kanata->commands.count > WLY_KANATA_MAX_COMMANDS) {
        return wly_fail(error,
                        "%s: it would pass 50,000,000 lines, more than Konata can show; "
                        "narrow it with --since, --until or --worst",
                        kanata->export.path);
    }
    if (journey->record_count == 0) {
        return 0;
    }
    const size_t hop_count = journey->hop_count;
    const struct whylate_record *first =
        hop_count ? journey->hops[0].from_record : journey->records[0];
    const struct whylate_record *last = hop_count ? journey->hops[hop_count - 1].to_record : first;
    *WLY_APPEND(&kanata->ids) = journey->id;
    kanata->total_ns += (double)journey->total_ns;
    add(kanata, first, 'I', 0, "");
    add_label(kanata, journey, first);
    for (size_t i = 0; i < hop_count; i++) {
        /* That is the I line of a log that was read. */
        const struct whylate_hop *hop = &journey->hops[i];
        if (i > 0 || strcmp(whylate_reader_format(kanata->scope.reader), "kanata") != 0) {
            add(kanata, hop->from_record, 'S', 0, hop->from);
        }
    }
    const bool is_flushed = journey->status != WHYLATE_COMPLETE;
    if (is_flushed || hop_count == 0) {
        add(kanata, last, 'S', 0, event_of(kanata, last)->name);
    }
    add(kanata, add_waits(kanata, journey, first, last), 'R', is_flushed, "");
    return 0;
}

static long double period_of(const struct whylate_exact_clock *clock)
{
    return (long double)clock->period_num / clock->period_den;
}

static long double phase_of(const struct whylate_exact_clock *clock)
{
    return (long double)clock->phase_num / clock->phase_den;
}

/* The fastest of the clocks, or one that is made up. */
static struct whylate_exact_clock choose_clock(const struct kanata *kanata)
{
    const struct whylate_exact_clock *fastest = NULL;
    for (size_t i = 0; i < kanata->commands.count; i++) {
        const struct whylate_exact_clock *clock =
            clock_of(kanata, kanata->commands.items[i].stream);
        if (clock && clock != fastest && (!fastest || period_of(clock) < period_of(fastest))) {
            fastest = clock;
        }
    }
    if (fastest) {
        return *fastest;
    }
    uint64_t cycle_ns = 1;
    while (kanata->ids.count && (double)cycle_ns * 10 * LEAST_MEAN_CYCLES <=
                                    kanata->total_ns / (double)kanata->ids.count) {
        cycle_ns *= 10;
    }
    wly_export_warn(&kanata->export, "the input has no clock, so a cycle stands for %s",
                    wly_duration(cycle_ns).text);
    return (struct whylate_exact_clock){"", 0, cycle_ns, 1000000000, 0, 1};
}

/* An edge of another clock goes to the nearest of this one. */
static void count_cycles(struct kanata *kanata)
{
    static const struct whylate_exact_clock nanoseconds = {"", 0, 1, 1000000000, 0, 1};
    const struct whylate_exact_clock chosen = choose_clock(kanata);
    for (size_t i = 0; i < kanata->commands.count; i++) {
        struct command *command = &kanata->commands.items[i];
        const struct whylate_exact_clock *own = clock_of(kanata, command->stream);
        own = own ? own : &nanoseconds;
        const long double cycle = command->cycle * (period_of(own) / period_of(&chosen)) +
                                  (phase_of(own) - phase_of(&chosen)) / period_of(&chosen) + 0.5L;
        command->cycle = cycle < 0                        ? 0
                         : cycle < (long double)INT64_MAX ? (uint64_t)cycle
                                                          : INT64_MAX;
    }
}

static int compare_commands(const void *a, const void *b)
{
    const struct command *left = a;
    const struct command *right = b;
    return left->cycle != right->cycle ? WLY_COMPARE(left->cycle, right->cycle)
                                       : WLY_COMPARE(left->order, right->order);
}

static void write_text(FILE *file, const char *text)
{
    for (; *text; text++) {
        putc((unsigned char)*text < ' ' ? ' ' : *text, file);
    }
    putc('\n', file);
}

static void write_commands(const struct kanata *kanata, FILE *file)
{
    uint32_t *numbers = wly_allocate(kanata->ids.count, sizeof *numbers); /* in order of I */
    uint32_t introduced = 0;
    uint32_t retired = 0;
    uint64_t cycle = kanata->commands.count ? kanata->commands.items[0].cycle : 0;
    fprintf(file, "Kanata\t0004\nC=\t%" PRIu64 "\n", cycle);
    for (size_t i = 0; i < kanata->commands.count; i++) {
        const struct command *command = &kanata->commands.items[i];
        if (command->cycle > cycle) {
            fprintf(file, "C\t%" PRIu64 "\n", command->cycle - cycle);
            cycle = command->cycle;
        }
        uint32_t *number = &numbers[command->journey];
        if (command->letter == 'I') {
            *number = introduced++;
            fprintf(file, "I\t%u\t%" PRIu64 "\t0\n", *number, kanata->ids.items[command->journey]);
        } else if (command->letter == 'R') {
            fprintf(file, "R\t%u\t%u\t%u\n", *number, retired, command->number);
            retired += !command->number;
        } else {
            fprintf(file, "%c\t%u\t%u\t", command->letter, *number, command->number);
            write_text(file, kanata->texts.texts.items[command->text]);
        }
    }
    free(numbers);
}

/* Whatever the rounding, or skew between hosts, an instruction's lines lie between its I and R. */
static void keep_within_journeys(struct kanata *kanata)
{
    struct command *commands = kanata->commands.items;
    uint64_t begin = 0;
    uint64_t latest = 0;
    for (size_t i = 0; i < kanata->commands.count; i++) {
        if (commands[i].letter == 'I') {
            begin = latest = commands[i].cycle;
        }
        commands[i].cycle = WLY_MAX(commands[i].cycle, commands[i].letter == 'R' ? latest : begin);
        latest = WLY_MAX(latest, commands[i].cycle);
    }
}

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct kanata *kanata = state;
    kanata->output = wly_output_open(kanata->export.path, error);
    kanata->scope.calls.journey = add_journey;
    return kanata->output ? wly_scope_begin(&kanata->scope, &kanata->export, reader, error) : -1;
}

static int take_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    return wly_scope_feed(&((struct kanata *)state)->scope, batch, error);
}

static int finish(void *state, struct whylate_error *error)
{
    struct kanata *kanata = state;
    if (wly_scope_finish(&kanata->scope, error) < 0) {
        return -1;
    }
    if (kanata->commands.count > 0) {
        count_cycles(kanata);
        keep_within_journeys(kanata);
        qsort(kanata->commands.items, kanata->commands.count, sizeof(struct command),
              compare_commands);
    }
    write_commands(kanata, wly_output_file(kanata->output));
    struct wly_output *output = kanata->output;
    kanata->output = NULL;
    return wly_output_commit(output, error);
}

static void release(void *state)
{
    struct kanata *kanata = state;
    wly_scope_free(&kanata->scope);
    wly_output_discard(kanata->output);
    free(kanata->commands.items);
    free(kanata->ids.items);
    wly_names_free(&kanata->texts);
}

const struct wly_exporter wly_exporter_kanata = {
    .name = "kanata",
    .description = "journeys as a pipeline, for the viewer Konata",
    .endings = ".kanata",
    .flags = "since until worst id from to threads",
    .state_bytes = sizeof(struct kanata),
    .calls = {.begin = begin, .batch = take_batch, .finish = finish, .free = release},
};
