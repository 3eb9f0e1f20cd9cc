/* Stamps what a script on standard input says; see conftest.py. Its lines are
 *
 *     event NAME KIND [FIELD TYPE]...
 *     thread ROLE                        a new thread makes the stamps that follow
 *     stamp EVENT TIME_NS ID [VALUE]...  text is "x" and hexadecimal
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <whylate/record.h>
#include <whylate/stream.h>

#include "hex.h"

#define MAX_EVENTS 256

static struct whylate_probe probes[MAX_EVENTS];
static size_t probe_count;
static char line[8192];

/* Reads a line, and returns its first word. */
static char *next_command(void)
{
    return fgets(line, sizeof line, stdin) ? strtok(line, " \n") : NULL;
}

static char *next_word(void)
{
    return strtok(NULL, " \n");
}

static uint64_t next_number(void)
{
    return strtoull(next_word(), NULL, 10);
}

static void define_event(void)
{
    struct whylate_field fields[WHYLATE_MAX_FIELDS];
    struct whylate_event event = {.name = next_word(), .fields = fields};
    event.kind = (enum whylate_kind)next_number();
    for (const char *name; (name = next_word());) {
        enum whylate_type type = (enum whylate_type)next_number();
        fields[event.field_count++] = (struct whylate_field){
            .name = name, .type = type, .labels = type == WHYLATE_TYPE_ENUM ? "idle,busy" : NULL};
    }
    if (probe_count == MAX_EVENTS ||
        whylate_probe_define(whylate_recorder_default(), &probes[probe_count++], &event) < 0) {
        abort();
    }
}

static void stamp(void)
{
    const struct whylate_probe *probe = &probes[next_number()];
    uint64_t time_ns = next_number();
    uint64_t id = next_number();
    uint64_t values[WHYLATE_MAX_FIELDS];
    size_t count = 0;
    for (char *word; (word = next_word());) {
        values[count++] =
            *word == 'x' ? whylate_word_of_text(decode_hex(word + 1)) : strtoull(word, NULL, 10);
    }
    whylate_stamp_at(probe, time_ns, id, values);
}

/* Returns the command that ended it. */
static void *run_thread(void *role)
{
    whylate_thread_begin(role);
    printf("%s %d %d\n", (char *)role, getpid(), gettid());
    fflush(stdout);
    char *command;
    while ((command = next_command()) && strcmp(command, "stamp") == 0) {
        stamp();
    }
    return command;
}

int main(void)
{
    void *command = next_command();
    for (; command && strcmp(command, "event") == 0; command = next_command()) {
        define_event();
    }
    while (command) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_thread, next_word()) != 0) {
            return 2;
        }
        pthread_join(thread, &command);
    }
    return 0;
}
