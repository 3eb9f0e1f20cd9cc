/* Kanata logs, as the pipeline viewer Konata reads them. A message is an instruction, its stages
 * are those of lane 0, and a flushed one is dropped. Lane 1 holds stalls, which become causes. */
#include <inttypes.h>

#include "base/decimal.h"
#include "base/error.h"
#include "base/names.h"
#include "base/words.h"
#include "format/exact_clock.h"
#include "import/lines.h"

#define LINES_PER_READ 4096
#define LABEL_BYTES 128
#define MAX_STAGE_NAMES 4096U

/* A log's own stage of one of these names gets "stage." in front. */
#define OUR_NAMES "begin retired flushed wakeup unstalled"

struct instruction {
    uint64_t id; /* the simulator's */
    uint32_t generation;
    uint32_t stall; /* the event of the stall that it is in; 0 if none */
    uint64_t since; /* the cycle of its last record */
    char label[LABEL_BYTES];
};

struct kanata {
    struct wly_source *source;
    struct wly_lines lines;
    struct whylate_exact_clock clock;
    struct wly_edge_scale scale;
    uint32_t stream;
    uint32_t begin, retired, flushed, wakeup, unstalled;
    struct wly_names names;
    struct wly_map events; /* by name and kind */

    struct pass {
        struct wly_map open; /* instructions, by the log's id */
        uint64_t cycle;
        uint64_t shift; /* what is added to a log that starts below cycle 0 */
        uint64_t instructions, flushed;
    } pass;
};

static void push(struct kanata *kanata, struct instruction *instruction, uint32_t event,
                 const uint64_t *values)
{
    const uint64_t cycle = kanata->pass.cycle;
    wly_source_push(kanata->source,
                    &(struct whylate_record){.time_ns = wly_edge_ns(&kanata->scale, cycle),
                                             .ticks = cycle,
                                             .id = instruction->id,
                                             .generation = instruction->generation,
                                             .values = values ? values : &cycle,
                                             .stream = kanata->stream,
                                             .event = event});
}

/* Gives the cycles since the instruction's last record to its stall, if it is in one. */
static void account(struct kanata *kanata, struct instruction *instruction, uint32_t otherwise)
{
    const uint32_t event = instruction->stall ? instruction->stall : otherwise;
    if (event && instruction->since < kanata->pass.cycle) {
        push(kanata, instruction, event, NULL);
    }
    instruction->since = kanata->pass.cycle;
}

/* 0 past the limit. */
static uint32_t event_of(struct kanata *kanata, const char *name, enum whylate_kind kind)
{
    if (kanata->names.texts.count == MAX_STAGE_NAMES &&
        wly_names_find(&kanata->names, name) == WLY_NO_NAME) {
        return 0;
    }
    const uint32_t number = wly_names_add(&kanata->names, name);
    if (!wly_map_get(&kanata->events, number, kind)) {
        const char *prefix = kind == WHYLATE_KIND_CAUSE       ? "stall."
                             : kind == WHYLATE_KIND_NOTE      ? "lane."
                             : wly_is_one_of(name, OUR_NAMES) ? "stage."
                                                              : "";
        char *full_name = wly_format_text("%s%.100s", prefix, name);
        const struct whylate_event event = {
            .name = full_name,
            .kind = kind,
            .cause = kind == WHYLATE_KIND_CAUSE ? full_name + strlen(prefix) : NULL,
            .place = kind == WHYLATE_KIND_STAGE ? WHYLATE_PLACE_MIDDLE : WHYLATE_PLACE_INFERRED};
        wly_map_put(&kanata->events, number, kind, wly_source_event(kanata->source, &event));
        free(full_name);
    }
    return (uint32_t)wly_map_get(&kanata->events, number, kind);
}

static bool cut_number(char **rest, uint64_t *value)
{
    const char *end = wly_read_digits(wly_cut_word(rest), value);
    return end && !*end;
}

/* Each of these returns NULL, or why the line is skipped. */
static const char *set_cycle(struct pass *pass, char *rest, bool is_absolute)
{
    const bool is_negative = *rest == '-';
    rest += is_negative;
    uint64_t count;
    if (!cut_number(&rest, &count) || count > INT64_MAX / 2) {
        return "its cycle is no number";
    }
    if (is_absolute && is_negative && pass->instructions == 0 && pass->cycle == 0) {
        pass->shift = count;
    }
    const uint64_t base = is_absolute ? pass->shift : pass->cycle;
    const uint64_t cycle = is_negative ? base - count : base + count;
    if (cycle < pass->cycle || cycle > INT64_MAX) {
        return "time goes back there";
    }
    pass->cycle = cycle;
    return NULL;
}

static const char *introduce(struct kanata *kanata, uint64_t number, char *rest)
{
    uint64_t id;
    uint64_t thread = 0;
    if (!cut_number(&rest, &id) || (*rest && !cut_number(&rest, &thread))) {
        return "I takes three numbers";
    }
    struct instruction *instruction = wly_map_get_pointer(&kanata->pass.open, number, 0);
    instruction = instruction ? instruction : wly_allocate(1, sizeof *instruction);
    *instruction = (struct instruction){
        .id = id, .generation = (uint32_t)++kanata->pass.instructions, .since = kanata->pass.cycle};
    wly_map_put(&kanata->pass.open, number, 0, (uintptr_t)instruction);
    push(kanata, instruction, kanata->begin, &thread);
    return NULL;
}

static const char *add_label(struct instruction *instruction, char *rest)
{
    uint64_t type;
    if (!cut_number(&rest, &type)) {
        return "L takes an id, a type and text";
    }
    size_t used = strlen(instruction->label);
    if (type == 0 && used + 1 < LABEL_BYTES) {
        size_t length = strnlen(rest, LABEL_BYTES - 1 - used);
        while (length > 0 && ((unsigned char)rest[length] & 0xC0) == 0x80) {
            length--; /* not inside a character */
        }
        memcpy(instruction->label + used, rest, length);
    }
    return NULL;
}

static const char *change_stage(struct kanata *kanata, struct instruction *instruction, char *rest,
                                bool starts)
{
    const char *lane = wly_cut_word(&rest);
    const bool is_pipeline = strcmp(lane, "0") == 0;
    const bool is_stall = strcmp(lane, "1") == 0;
    rest += strspn(rest, " \t");
    rest[strcspn(rest, "\t")] = '\0';
    if (!*rest) {
        return "it lacks a lane or a stage";
    }
    const uint32_t event = event_of(kanata, rest,
                                    is_pipeline ? WHYLATE_KIND_STAGE
                                    : is_stall  ? WHYLATE_KIND_CAUSE
                                                : WHYLATE_KIND_NOTE);
    if (!event) {
        return "the log has more than 4,096 names of stages";
    }
    if (is_stall && (starts || instruction->stall == event)) {
        account(kanata, instruction, kanata->unstalled);
        instruction->stall = starts ? event : 0;
    } else if (!is_stall && starts) {
        if (is_pipeline) {
            account(kanata, instruction, 0);
        }
        push(kanata, instruction, event, NULL);
    }
    return NULL;
}

static const char *retire(struct kanata *kanata, uint64_t number, struct instruction *instruction,
                          char *rest)
{
    uint64_t type;
    wly_cut_word(&rest);
    if (!cut_number(&rest, &type) || type > 1) {
        return "R ends in 0 for retired or 1 for flushed";
    }
    account(kanata, instruction, 0);
    push(kanata, instruction, type ? kanata->flushed : kanata->retired,
         &(uint64_t){(uintptr_t)instruction->label});
    kanata->pass.flushed += type;
    wly_map_remove(&kanata->pass.open, number, 0);
    free(instruction);
    return NULL;
}

static const char *depend(struct kanata *kanata, struct instruction *consumer, char *rest)
{
    uint64_t number;
    if (!cut_number(&rest, &number)) {
        return "W takes two ids";
    }
    const struct instruction *producer = wly_map_get_pointer(&kanata->pass.open, number, 0);
    if (producer) {
        push(kanata, consumer, kanata->wakeup, &producer->id);
    }
    return NULL;
}

static const char *read_command(struct kanata *kanata, char *rest)
{
    const char *command = wly_cut_word(&rest);
    rest += strspn(rest, " \t");
    if (strcasecmp(command, "Kanata") == 0) {
        return NULL;
    }
    if (wly_is_one_of(command, "C C=")) {
        return set_cycle(&kanata->pass, rest, command[1] == '=');
    }
    uint64_t number;
    const int which = wly_word_index(command, "I L S E R W");
    if (which < 0 || !cut_number(&rest, &number)) {
        return "it is no command of a Kanata log";
    }
    struct instruction *instruction = wly_map_get_pointer(&kanata->pass.open, number, 0);
    switch ("ILSERW"[which]) {
    case 'I':
        return introduce(kanata, number, rest);
    case 'L': /* simulators also label, and end stages of, what has just retired */
        return instruction ? add_label(instruction, rest) : NULL;
    case 'E':
        return instruction ? change_stage(kanata, instruction, rest, false) : NULL;
    case 'W':
        return instruction ? depend(kanata, instruction, rest) : NULL;
    default:
        break;
    }
    if (!instruction) {
        return "its instruction has no I line, or has ended";
    }
    return "ILSERW"[which] == 'S' ? change_stage(kanata, instruction, rest, true)
                                  : retire(kanata, number, instruction, rest);
}

static int read_kanata(void *state, struct whylate_error *error)
{
    struct kanata *kanata = state;
    for (int i = 0; i < LINES_PER_READ; i++) {
        char *line;
        const int status = wly_lines_next(&kanata->lines, &line, error);
        if (status <= 0) {
            wly_source_set_count(kanata->source, "lines_read", kanata->lines.count);
            wly_source_set_count(kanata->source, "lines_skipped", kanata->lines.damaged);
            wly_source_set_count(kanata->source, "instructions", kanata->pass.instructions);
            wly_source_set_count(kanata->source, "instructions_flushed", kanata->pass.flushed);
            return status;
        }
        const char *fault = read_command(kanata, line);
        if (fault) {
            wly_lines_damaged(&kanata->lines, fault);
        }
    }
    wly_source_promise(kanata->source, wly_edge_ns(&kanata->scale, kanata->pass.cycle));
    wly_lines_show_progress(&kanata->lines);
    return 1;
}

static void end_pass(struct pass *pass)
{
    for (size_t i = 0; i < pass->open.capacity; i++) {
        free((void *)(uintptr_t)pass->open.slots[i].value);
    }
    wly_map_free(&pass->open);
    *pass = (struct pass){0};
}

static int rewind_kanata(void *state, struct whylate_error *error)
{
    struct kanata *kanata = state;
    end_pass(&kanata->pass);
    return wly_lines_open(&kanata->lines, kanata->source, NULL, error);
}

static void declare(struct kanata *kanata)
{
    static const struct whylate_field thread = {.name = "thread", .type = WHYLATE_TYPE_U64};
    static const struct whylate_field label = {.name = "instruction", .type = WHYLATE_TYPE_TEXT};
    static const struct whylate_field producer = {.name = "producer", .type = WHYLATE_TYPE_U64};
    const struct whylate_event events[] = {
        {.name = "begin", .place = WHYLATE_PLACE_FIRST, .fields = &thread, .field_count = 1},
        {.name = "retired", .place = WHYLATE_PLACE_END, .fields = &label, .field_count = 1},
        {.name = "flushed", .kind = WHYLATE_KIND_DROP, .fields = &label, .field_count = 1},
        {.name = "wakeup", .kind = WHYLATE_KIND_NOTE, .fields = &producer, .field_count = 1},
        {.name = "unstalled", .kind = WHYLATE_KIND_CAUSE, .cause = "unknown"},
    };
    uint32_t *const numbers[] = {&kanata->begin, &kanata->retired, &kanata->flushed,
                                 &kanata->wakeup, &kanata->unstalled};
    for (size_t i = 0; i < WLY_COUNT_OF(events); i++) {
        *numbers[i] = wly_source_event(kanata->source, &events[i]);
    }
    kanata->stream = wly_source_stream(
        kanata->source, 0, &(struct whylate_stream_info){.role = "cpu", .clock = &kanata->clock});
}

static int read_clock(struct kanata *kanata, struct whylate_error *error)
{
    const char *given = wly_source_setting(kanata->source, "cycle-hz");
    uint64_t hz = WLY_NS_PER_SECOND;
    const char *end = given ? wly_decimal_read_ns(given, 0, &hz) : "";
    if (!end || *end || hz == 0) {
        return wly_fail(error, "--cycle-hz: \"%s\" is no frequency; write 3.2 GHz as 3.2e9", given);
    }
    if (!given) {
        wly_source_set(kanata->source, "times_are", "cycles");
        wly_source_doubt(kanata->source,
                         &(struct whylate_doubt){"unknown_unit", WHYLATE_SEVERITY_FATAL, 1,
                                                 "The log counts cycles of unknown length",
                                                 "Give the clock with --cycle-hz"});
        wly_source_warn(kanata->source, "the log counts cycles of unknown length, so 1 ns stands "
                                        "for each; give the clock with --cycle-hz");
    }
    kanata->clock = (struct whylate_exact_clock){"CPU", 0, 1, hz, 0, 1};
    wly_edge_scale_init(&kanata->scale, &kanata->clock);
    return 0;
}

static void close_kanata(void *state)
{
    struct kanata *kanata = state;
    end_pass(&kanata->pass);
    wly_lines_close(&kanata->lines);
    wly_names_free(&kanata->names);
    wly_map_free(&kanata->events);
    free(kanata);
}

static void *open_kanata(struct wly_source *source, struct whylate_error *error)
{
    struct kanata *kanata = wly_allocate(1, sizeof *kanata);
    kanata->source = source;
    if (read_clock(kanata, error) < 0 || rewind_kanata(kanata, error) < 0) {
        close_kanata(kanata);
        return NULL;
    }
    declare(kanata);
    return kanata;
}

static enum wly_match recognise_kanata(const struct wly_glimpse *glimpse)
{
    const char *start = glimpse->head + strspn(glimpse->head, " \t\n");
    if (strncasecmp(start, "Kanata", strlen("Kanata")) != 0) {
        return WLY_NO_MATCH;
    }
    start += strlen("Kanata");
    return strspn(start, " \t") && strspn(start + strspn(start, " \t"), "0123456789")
               ? WLY_CERTAIN
               : WLY_NO_MATCH;
}

static const struct wly_option options[] = {
    {"cycle-hz", "HZ", "Kanata: cycles in a second, such as 3.2e9", 0},
    {0},
};

const struct wly_format wly_format_kanata = {
    .name = "kanata",
    .description = "a Kanata pipeline log",
    .options = options,
    .recognise = recognise_kanata,
    .open = open_kanata,
    .read = read_kanata,
    .rewind = rewind_kanata,
    .close = close_kanata,
};
