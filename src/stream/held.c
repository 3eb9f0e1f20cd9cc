#include "stream/held.h"

#include "stream/catalog.h"

void wly_hold_records(struct wly_held_records *held, const struct whylate_reader *reader,
                      const struct whylate_batch *batch)
{
    struct whylate_event *const *events = wly_reader_catalog(reader)->events.items;
    WLY_RESERVE(&held->records, held->records.count + batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_record *record = &batch->records[i];
        struct whylate_record *copy = &held->records.items[held->records.count++];
        *copy = *record;
        copy->values = (const uint64_t *)(uintptr_t)held->words.count;
        if (events[record->event]->field_count) {
            size_t words = whylate_record_words(events[record->event], record);
            WLY_RESERVE(&held->words, held->words.count + words);
            memcpy(held->words.items + held->words.count, record->values, words * sizeof(uint64_t));
            held->words.count += words;
        }
    }
}

struct whylate_batch wly_release_records(struct wly_held_records *held)
{
    WLY_RESERVE(&held->records, 1); /* so that even an empty batch points somewhere */
    WLY_RESERVE(&held->words, 1);
    for (size_t i = 0; i < held->records.count; i++) {
        struct whylate_record *record = &held->records.items[i];
        record->values = held->words.items + (uintptr_t)record->values;
    }
    struct whylate_batch batch = {held->records.items, held->records.count, 0};
    held->records.count = held->words.count = 0;
    return batch;
}

void wly_held_records_free(struct wly_held_records *held)
{
    free(held->records.items);
    free(held->words.items);
}
