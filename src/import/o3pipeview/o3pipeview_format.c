/* gem5's O3PipeView output. A message is an instruction, and a squashed one is dropped.
 *
 * gem5 prints an instruction's seven lines when it frees the instruction, so fetch times are only
 * roughly in order. A first pass measures how far they lag, which keeps memory flat in the second,
 * and finds the CPU's clock period.
 */
#include <stdio.h>

#include "base/decimal.h"
#include "base/error.h"
#include "base/memory.h"
#include "format/exact_clock.h"
#include "import/lines.h"

#define PREFIX "O3PipeView:"
#define NS_PER_SECOND 1000000000U
#define DEFAULT_TICK_HZ 1000000000000U
#define LINES_PER_READ 4096

enum step {
    FETCH,
    DECODE,
    RENAME,
    DISPATCH,
    ISSUE,
    COMPLETE,
    RETIRE,
    STORE, /* the rest are not lines of their own */
    SQUASH,
    STEP_COUNT
};

static const char *const step_names[STEP_COUNT] = {
    "fetch", "decode", "rename", "dispatch", "issue", "complete", "retire", "store", "squashed"};

struct instruction {
    uint64_t ticks[STORE + 1]; /* 0: not reached */
    uint64_t pc, micro_pc, sequence;
    uint64_t line_number;
    char text[256];
};

struct o3 {
    struct wly_source *source;
    struct wly_lines lines;
    uint64_t tick_hz;
    uint32_t events[STEP_COUNT];
    uint32_t cpu_stream, store_stream;
    bool is_surveying;
    uint64_t cycle_ticks; /* the longest period that has every stage on an edge */
    uint64_t lag_ticks;   /* the furthest that a fetch is before one printed earlier */

    struct pass {
        struct instruction instruction;
        enum step expected;
        bool is_skipping; /* after damage, until the next fetch */
        uint64_t latest_fetch;
        uint64_t instructions, squashed, other_lines;
    } pass;
};

static uint64_t to_ns(const struct o3 *o3, uint64_t ticks)
{
    return o3->tick_hz == DEFAULT_TICK_HZ
               ? ticks / (DEFAULT_TICK_HZ / NS_PER_SECOND)
               : (uint64_t)((unsigned __int128)ticks * NS_PER_SECOND / o3->tick_hz);
}

/* What follows "STEP:TICK", or NULL. */
static char *read_step(char *text, enum step step, uint64_t *ticks)
{
    size_t length = strlen(step_names[step]);
    return strncmp(text, step_names[step], length) == 0 && text[length] == ':'
               ? wly_read_digits(text + length + 1, ticks)
               : NULL;
}

static bool read_fetch(char *rest, struct instruction *instruction)
{
    if (strncmp(rest, ":0x", strlen(":0x")) != 0) {
        return false;
    }
    instruction->pc = strtoull(rest + 1, &rest, 16);
    rest = *rest == ':' ? wly_read_digits(rest + 1, &instruction->micro_pc) : NULL;
    rest = rest && *rest == ':' ? wly_read_digits(rest + 1, &instruction->sequence) : NULL;
    if (!rest || *rest != ':') {
        return false;
    }
    rest += 1 + strspn(rest + 1, " ");
    size_t length = strnlen(rest, sizeof instruction->text - 1);
    memcpy(instruction->text, rest, length);
    instruction->text[length] = '\0';
    return true;
}

static bool read_rest(char *rest, enum step step, struct instruction *instruction)
{
    if (rest && step == FETCH) {
        return read_fetch(rest, instruction);
    }
    if (rest && step == RETIRE && *rest == ':') {
        rest = read_step(rest + 1, STORE, &instruction->ticks[STORE]);
    }
    return rest && !*rest;
}

static void push(struct o3 *o3, enum step step, uint64_t ticks)
{
    const struct instruction *instruction = &o3->pass.instruction;
    uint64_t values[] = {instruction->pc, instruction->micro_pc, (uintptr_t)instruction->text};
    wly_source_push(o3->source, &(struct whylate_record){
                                    .time_ns = to_ns(o3, ticks),
                                    .ticks = step == STORE ? ticks : ticks / o3->cycle_ticks,
                                    .id = instruction->sequence,
                                    .generation = (uint32_t)o3->pass.instructions,
                                    .values = values,
                                    .stream = step == STORE ? o3->store_stream : o3->cpu_stream,
                                    .event = o3->events[step],
                                });
}

static void survey_instruction(struct o3 *o3)
{
    const uint64_t *ticks = o3->pass.instruction.ticks;
    o3->lag_ticks = WLY_MAX(o3->lag_ticks, o3->pass.latest_fetch - ticks[FETCH]);
    for (enum step step = FETCH; step <= RETIRE; step++) {
        if (!o3->cycle_ticks || ticks[step] % o3->cycle_ticks) {
            o3->cycle_ticks = (uint64_t)wly_gcd(o3->cycle_ticks, ticks[step]);
        }
    }
}

static void push_instruction(struct o3 *o3)
{
    const uint64_t *ticks = o3->pass.instruction.ticks;
    o3->pass.instructions++;
    uint64_t last = 0;
    for (enum step step = FETCH; step <= STORE; step++) {
        if (ticks[step] || step == FETCH) {
            push(o3, step, ticks[step]);
            last = WLY_MAX(last, ticks[step]);
        }
    }
    if (!ticks[RETIRE]) {
        push(o3, SQUASH, last); /* gem5 does not say when */
        o3->pass.squashed++;
    }
}

static bool precedes_fetch(const struct instruction *instruction, enum step step)
{
    return instruction->ticks[step] && instruction->ticks[step] < instruction->ticks[FETCH];
}

static void read_line(struct o3 *o3, char *text)
{
    struct pass *pass = &o3->pass;
    struct instruction *instruction = &pass->instruction;
    if (strncmp(text, "fetch", strlen("fetch")) == 0) {
        if (pass->expected != FETCH) {
            wly_lines_damaged_at(&o3->lines, instruction->line_number,
                                 "its instruction lacks some of its seven lines");
        }
        memset(instruction->ticks, 0, sizeof instruction->ticks);
        instruction->line_number = wly_text_line_number(o3->lines.text);
        pass->expected = FETCH;
        pass->is_skipping = false;
    } else if (pass->is_skipping) {
        return;
    }
    enum step step = pass->expected;
    char *rest = read_step(text, step, &instruction->ticks[step]);
    bool may_be_cut = rest && step == RETIRE && !*rest && wly_text_line_is_open(o3->lines.text);
    if (!read_rest(rest, step, instruction) || may_be_cut || precedes_fetch(instruction, step)) {
        char reason[128];
        snprintf(reason, sizeof reason, "it is not a valid %s line, so its instruction is left out",
                 step_names[step]);
        wly_lines_damaged(&o3->lines, reason);
        pass->expected = FETCH;
        pass->is_skipping = true;
    } else if (step == RETIRE) {
        instruction->ticks[STORE] *= !precedes_fetch(instruction, STORE);
        pass->latest_fetch = WLY_MAX(pass->latest_fetch, instruction->ticks[FETCH]);
        (o3->is_surveying ? survey_instruction : push_instruction)(o3);
        pass->expected = FETCH;
    } else {
        pass->expected++;
    }
}

static void finish(struct o3 *o3)
{
    if (o3->pass.expected != FETCH) {
        wly_lines_damaged_at(&o3->lines, o3->pass.instruction.line_number,
                             "the file is cut short inside its instruction");
    }
    wly_source_set_count(o3->source, "lines_read", o3->lines.count);
    wly_source_set_count(o3->source, "lines_skipped", o3->lines.damaged + o3->pass.other_lines);
    wly_source_set_count(o3->source, "instructions", o3->pass.instructions);
    wly_source_set_count(o3->source, "instructions_squashed", o3->pass.squashed);
}

static int read_lines(struct o3 *o3, struct whylate_error *error)
{
    for (int i = 0; i < LINES_PER_READ; i++) {
        char *line;
        int status = wly_lines_next(&o3->lines, &line, error);
        if (status <= 0) {
            return status;
        }
        char *prefix = strstr(line, PREFIX);
        if (prefix) {
            read_line(o3, prefix + strlen(PREFIX));
        } else {
            o3->pass.other_lines++; /* other debug flags write to the same file */
        }
    }
    return 1;
}

static int read_o3(void *state, struct whylate_error *error)
{
    struct o3 *o3 = state;
    int status = read_lines(o3, error);
    if (status <= 0) {
        finish(o3);
        return status;
    }
    if (o3->pass.latest_fetch > o3->lag_ticks) {
        wly_source_promise(o3->source, to_ns(o3, o3->pass.latest_fetch - o3->lag_ticks));
    }
    wly_lines_show_progress(&o3->lines);
    return 1;
}

static int rewind_o3(void *state, struct whylate_error *error)
{
    struct o3 *o3 = state;
    o3->pass = (struct pass){0};
    return wly_lines_open(&o3->lines, o3->source, NULL, error);
}

static int survey(struct o3 *o3, struct whylate_error *error)
{
    o3->is_surveying = true;
    int status = rewind_o3(o3, error) < 0 ? -1 : 1;
    while (status > 0) {
        status = read_lines(o3, error);
    }
    o3->is_surveying = false;
    o3->cycle_ticks = WLY_MAX(o3->cycle_ticks, 1);
    return status;
}

static void declare(struct o3 *o3)
{
    static const struct whylate_field fetch_fields[] = {
        {.name = "pc", .type = WHYLATE_TYPE_U64},
        {.name = "micro_pc", .type = WHYLATE_TYPE_U64},
        {.name = "instruction", .type = WHYLATE_TYPE_TEXT},
    };
    for (enum step step = FETCH; step < STEP_COUNT; step++) {
        struct whylate_event event = {
            .name = step_names[step], .place = WHYLATE_PLACE_MIDDLE, .phase = step};
        if (step == FETCH) {
            event.place = WHYLATE_PLACE_FIRST;
            event.fields = fetch_fields;
            event.field_count = WLY_COUNT_OF(fetch_fields);
        } else if (step == RETIRE) {
            event.place = WHYLATE_PLACE_END;
        } else if (step > RETIRE) {
            event.kind = step == SQUASH ? WHYLATE_KIND_DROP : WHYLATE_KIND_NOTE;
            event.place = WHYLATE_PLACE_INFERRED;
        }
        o3->events[step] = wly_source_event(o3->source, &event);
    }
    wly_source_events_complete(o3->source);
    struct whylate_exact_clock clock = {
        .name = "CPU", .period_num = o3->cycle_ticks, .period_den = o3->tick_hz, .phase_den = 1};
    struct whylate_stream_info info = {.role = "cpu", .clock = &clock};
    o3->cpu_stream = wly_source_stream(o3->source, 0, &info);
    clock = (struct whylate_exact_clock){"tick", 1, 1, o3->tick_hz, 0, 1};
    info.role = "stores"; /* they need not end on a clock edge */
    o3->store_stream = wly_source_stream(o3->source, 1, &info);
    wly_source_set_count(o3->source, "ticks_per_cycle", o3->cycle_ticks);
}

static int read_tick_hz(struct o3 *o3, struct whylate_error *error)
{
    const char *given = wly_source_setting(o3->source, "tick-hz");
    o3->tick_hz = DEFAULT_TICK_HZ;
    const char *end = given ? wly_decimal_read_ns(given, 0, &o3->tick_hz) : "";
    if (!end || *end || o3->tick_hz < NS_PER_SECOND) {
        return wly_fail(error, "--tick-hz: \"%s\" is not 1e9 or more; give simFreq of stats.txt",
                        given);
    }
    return 0;
}

static void close_o3(void *state)
{
    struct o3 *o3 = state;
    wly_lines_close(&o3->lines);
    free(o3);
}

static void *open_o3(struct wly_source *source, struct whylate_error *error)
{
    struct o3 *o3 = wly_allocate(1, sizeof *o3);
    o3->source = source;
    if (read_tick_hz(o3, error) < 0 || survey(o3, error) < 0 || rewind_o3(o3, error) < 0) {
        close_o3(o3);
        return NULL;
    }
    declare(o3);
    return o3;
}

static enum wly_match recognise_o3(const struct wly_glimpse *glimpse)
{
    return strstr(glimpse->head, PREFIX "fetch:") ? WLY_CERTAIN : WLY_NO_MATCH;
}

static const struct wly_option options[] = {
    {"tick-hz", "HZ", "gem5: ticks in a simulated second (default 1e12)", 0},
    {0},
};

const struct wly_format wly_format_o3pipeview = {
    .name = "o3pipeview",
    .description = "gem5's O3PipeView output",
    .options = options,
    .recognise = recognise_o3,
    .open = open_o3,
    .read = read_o3,
    .rewind = rewind_o3,
    .close = close_o3,
};
