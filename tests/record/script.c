/* Records what a script on standard input says, with exact times, so that tests can state a run.
 *
 *     THREAD TIME_NS stage|begin|end|drop|discard|cause|note [SPACE:]NAME ID [FIELD_VALUE]
 *     THREAD TIME_NS link [SPACE:][CHILD_SPACE] ID CHILD
 *     THREAD TIME_NS held|carried - ID CHANNEL LO HI
 *     THREAD TIME_NS lose - 0
 *
 * Each THREAD is a real thread with that role, which runs its own lines in order. `lose` makes it
 * stamp an event that cannot be defined, which counts as one lost record.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <whylate/record.h>
#include <whylate/stream.h>

#define MAX_THREADS 64

struct thread {
    char role[64];
    FILE *lines;
    char *text;
    size_t bytes;
};

static const struct whylate_field fields[] = {{.name = "channel", .type = WHYLATE_TYPE_U64},
                                              {.name = "lo", .type = WHYLATE_TYPE_U64},
                                              {.name = "hi", .type = WHYLATE_TYPE_U64}};
static const struct whylate_field child_field = {.name = "child", .type = WHYLATE_TYPE_U64};
static const struct whylate_field size_field = {.name = "size", .type = WHYLATE_TYPE_U64};

static void describe(struct whylate_event *event, const char *verb, char *name)
{
    static const char *const verbs[] = {"stage", "link",  "drop", "discard",
                                        "note",  "cause", "held", "carried"};
    char *colon = strchr(name, ':');
    if (colon) {
        *colon = '\0';
        event->space = name;
        name = colon + 1;
    }
    for (unsigned kind = 0; kind < sizeof verbs / sizeof *verbs; kind++) {
        if (strcmp(verb, verbs[kind]) == 0) {
            event->kind = (enum whylate_kind)kind;
            event->name = name;
        }
    }
    if (strcmp(verb, "begin") == 0 || strcmp(verb, "end") == 0) {
        event->name = name;
        event->place = *verb == 'b' ? WHYLATE_PLACE_FIRST : WHYLATE_PLACE_END;
    }
    event->fields = event->field_count == 3 ? fields : &size_field;
    if (event->kind == WHYLATE_KIND_LINK) {
        event->child_space = colon ? name : NULL;
        event->name = "link";
        event->fields = &child_field;
    }
    event->cause = event->kind == WHYLATE_KIND_CAUSE ? name : NULL;
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    whylate_thread_begin(thread->role);
    for (char *rest = thread->text, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *words[8] = {0};
        uint64_t numbers[8] = {0};
        uint32_t count = 0;
        for (; count < 8 && (words[count] = strsep(&line, " ")); count++) {
            numbers[count] = strtoull(words[count], NULL, 10);
        }
        if (count < 5) {
            exit(2);
        }
        struct whylate_event event = {.field_count = count - 5};
        describe(&event, words[2], words[3]);
        struct whylate_probe probe;
        whylate_probe_define(whylate_recorder_default(), &probe, &event);
        whylate_stamp_at(&probe, numbers[1], numbers[4], &numbers[5]);
    }
    return NULL;
}

int main(void)
{
    static struct thread threads[MAX_THREADS];
    size_t count = 0;
    char line[512];
    while (fgets(line, sizeof line, stdin)) {
        char role[64] = "";
        sscanf(line, "%63s", role);
        size_t at = 0;
        while (at < count && strcmp(threads[at].role, role) != 0) {
            at++;
        }
        if (at == MAX_THREADS) {
            return 2;
        }
        if (at == count) {
            memcpy(threads[count++].role, role, sizeof role);
            threads[at].lines = open_memstream(&threads[at].text, &threads[at].bytes);
        }
        fputs(line, threads[at].lines);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_t thread;
        fclose(threads[i].lines);
        pthread_create(&thread, NULL, run_thread, &threads[i]);
        pthread_join(thread, NULL);
        free(threads[i].text);
    }
    return 0;
}
