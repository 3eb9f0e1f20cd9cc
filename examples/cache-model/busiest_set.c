/* A plug-in: the set of the cache model that misses most.
 *
 *     cc -shared -fPIC $(pkg-config --cflags whylate-read) -o busiest_set.so busiest_set.c
 *     whylate consume cache-run --plugin busiest_set.so
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <whylate/consume.h>

#define LINE_BYTES 64
#define SETS 64

struct sets {
    int address_field[WHYLATE_MAX_EVENTS]; /* by event */
    uint64_t misses[SETS];
    uint64_t lost;
};

/* By name, so a field that the model adds later does no harm, and a changed type is an error. */
static int find_fields(void *state, uint32_t number, const struct whylate_event *event,
                       struct whylate_error *error)
{
    struct sets *sets = state;
    sets->address_field[number] =
        whylate_event_need_field(event, "address", WHYLATE_TYPE_U64, error);
    return sets->address_field[number] < 0 ? -1 : 0;
}

static int count(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    (void)error;
    struct sets *sets = state;
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_record *record = &batch->records[i];
        if (record->event == WHYLATE_EVENT_LOSS) {
            sets->lost += record->values[WHYLATE_LOSS_COUNT];
        } else {
            uint64_t address = record->values[sets->address_field[record->event]];
            sets->misses[address / LINE_BYTES % SETS]++;
        }
    }
    return 0;
}

static int report(void *state, struct whylate_error *error)
{
    (void)error;
    const struct sets *sets = state;
    int busiest = 0;
    for (int set = 1; set < SETS; set++) {
        busiest = sets->misses[set] > sets->misses[busiest] ? set : busiest;
    }
    printf("set %d missed %" PRIu64 " times; %" PRIu64 " records were lost\n", busiest,
           sets->misses[busiest], sets->lost);
    return 0;
}

int whylate_plugin_v1(struct whylate_consumer *consumer, const char *argument,
                      struct whylate_error *error)
{
    *consumer = (struct whylate_consumer){.name = "busiest_set",
                                          .state = calloc(1, sizeof(struct sets)),
                                          .events = *argument ? argument : "l1.miss",
                                          .event = find_fields,
                                          .batch = count,
                                          .finish = report,
                                          .free = free};
    if (!consumer->state) {
        snprintf(error->message, sizeof error->message, "out of memory");
        return -1;
    }
    return 0;
}
