/* Records into WHYLATE_DIR what its standard input says, for tests that know the truth themselves.
 *
 * A line is words between tabs. Events and streams are numbered as they are made.
 *
 *     event NAME KIND SPACE CHILD-SPACE (FIELD TYPE UNIT LABELS)...
 *     stream ROLE HZ                      an exact clock
 *     write STREAM TICKS EVENT ID VALUE...
 *     advance STREAM TICKS
 *     stamp EVENT ID VALUE...             on this thread's stream, now
 *     macro ID                            the same through WHYLATE_STAMP
 *     fork                                the child obeys the rest
 *     switch SETTING VALUE  |  choose ID 0-OR-1
 *     ask ID                              prints whether it is chosen, once all before is done
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <whylate/record.h>
#include <whylate/switch.h>

#define MOST 64

static struct whylate_recorder *recorder;
static struct whylate_stream *streams[MOST];
static size_t stream_count;

static struct {
    struct whylate_probe probe;
    enum whylate_type types[WHYLATE_MAX_FIELDS];
    unsigned field_count;
} events[MOST];
static size_t event_count;

static char *rest;

static const char *word(void)
{
    return rest ? strsep(&rest, "\t") : "";
}

static uint64_t number(void)
{
    return strtoull(word(), NULL, 10);
}

static void define_event(void)
{
    struct whylate_field fields[WHYLATE_MAX_FIELDS] = {0};
    struct whylate_event event = {.name = word(), .fields = fields};
    event.kind = (enum whylate_kind)number();
    event.space = word();
    event.child_space = word();
    while (rest) {
        struct whylate_field *field = &fields[event.field_count];
        field->name = word();
        field->type = events[event_count].types[event.field_count++] = (enum whylate_type)number();
        field->unit = word();
        field->labels = word();
    }
    events[event_count].field_count = event.field_count;
    if (whylate_probe_define(recorder, &events[event_count++].probe, &event) != 0) {
        exit(1);
    }
}

static void open_stream(void)
{
    struct whylate_exact_clock clock = {.name = word(), .period_num = 1, .phase_den = 1};
    clock.period_den = number();
    streams[stream_count] = whylate_stream_open(
        recorder, &(struct whylate_stream_options){.role = clock.name, .clock = &clock});
    if (!streams[stream_count++]) {
        exit(1);
    }
}

static void record(struct whylate_stream *stream, uint64_t ticks)
{
    size_t event = number();
    uint64_t id = number();
    uint64_t values[WHYLATE_MAX_FIELDS] = {0};
    for (unsigned i = 0; i < events[event].field_count; i++) {
        if (events[event].types[i] == WHYLATE_TYPE_TEXT) {
            values[i] = whylate_word_of_text(word());
        } else if (events[event].types[i] == WHYLATE_TYPE_F64) {
            values[i] = whylate_word_of_f64(strtod(word(), NULL));
        } else {
            values[i] = number();
        }
    }
    if (stream) {
        whylate_stream_write(stream, &events[event].probe, ticks, id, values,
                             events[event].field_count);
    } else {
        whylate_stamp(&events[event].probe, id, values);
    }
}

static void obey(const char *command)
{
    if (strcmp(command, "event") == 0) {
        define_event();
    } else if (strcmp(command, "stream") == 0) {
        open_stream();
    } else if (strcmp(command, "write") == 0) {
        struct whylate_stream *stream = streams[number()];
        record(stream, number());
    } else if (strcmp(command, "advance") == 0) {
        struct whylate_stream *stream = streams[number()];
        whylate_stream_advance(stream, number());
    } else if (strcmp(command, "stamp") == 0) {
        record(NULL, 0);
    } else if (strcmp(command, "macro") == 0) {
        WHYLATE_STAMP("a.macro", number());
    } else if (strcmp(command, "fork") == 0) {
        if (fork() != 0) {
            wait(NULL);
            exit(0);
        }
    } else if (strcmp(command, "switch") == 0) {
        const char *setting = word();
        if (whylate_switch(recorder, setting, word()) != 0) {
            exit(1);
        }
    } else if (strcmp(command, "choose") == 0) {
        uint64_t id = number();
        whylate_choose(recorder, NULL, id, number());
    } else {
        printf("%d\n", whylate_is_chosen(recorder, NULL, number()));
        fflush(stdout);
    }
}

int main(void)
{
    recorder = whylate_recorder_default();
    static char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        rest = line;
        obey(word());
    }
    for (size_t i = 0; i < stream_count; i++) {
        whylate_stream_close(streams[i]);
    }
    return 0;
}
