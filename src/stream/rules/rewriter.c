/* One set of rules for all inputs if the user gives it, and otherwise one for each format. */
#include "stream/rules/rewriter.h"

#include <inttypes.h>

#include "stream/rules/rules.h"

#define MAX_RECORDS (WLY_BATCH_RECORDS * WLY_MAX_RECORDS_PER_RULE)

struct wly_rewriter {
    WLY_ARRAY(struct wly_rules *) rules;
    uint64_t new_ids[2];
    struct whylate_record records[MAX_RECORDS];
    uint64_t words[3 * MAX_RECORDS];
};

/* Inputs with the same rules share them, so that what one remembers another finds. */
static struct wly_rules *shared_rules(const struct whylate_reader *reader,
                                      const struct wly_source *source, bool is_users)
{
    for (const struct wly_source *earlier = reader->sources; earlier < source; earlier++) {
        if (is_users || earlier->ready_rules == source->ready_rules) {
            return earlier->rules;
        }
    }
    return NULL;
}

int wly_rewriter_attach(struct whylate_reader *reader, struct whylate_error *error)
{
    const char *path = wly_source_setting(reader->sources, "rules");
    for (size_t i = 0; i < reader->source_count && !(path && strcmp(path, "none") == 0); i++) {
        struct wly_source *source = &reader->sources[i];
        source->rules = shared_rules(reader, source, path != NULL);
        if (source->rules || (!path && !source->ready_rules)) {
            continue;
        }
        if (!reader->rewriter) {
            reader->rewriter = wly_allocate(1, sizeof *reader->rewriter);
        }
        struct wly_yaml *root = path ? wly_yaml_load(path, error)
                                     : wly_yaml_parse(source->ready_rules_name, source->ready_rules,
                                                      strlen(source->ready_rules), error);
        source->rules = wly_rules_new(root, path != NULL, reader, reader->rewriter->new_ids, error);
        if (!source->rules) {
            return -1;
        }
        *WLY_APPEND(&reader->rewriter->rules) = source->rules;
        wly_source_set(source, "rules", "%s", path ? path : source->ready_rules_name);
        reader->catalog.events_complete = false;
    }
    return 0;
}

void wly_rewriter_apply(const struct whylate_reader *reader, struct whylate_batch *batch)
{
    struct wly_rewriter *rewriter = reader->rewriter;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_record *record = &batch->records[i];
        uint32_t input = reader->catalog.streams.items[record->stream]->info.input;
        struct wly_rules *rules = reader->sources[input].rules;
        if (rules) {
            count += wly_rules_apply(rules, record, &rewriter->records[count],
                                     &rewriter->words[3 * count]);
        } else {
            rewriter->records[count++] = *record;
        }
    }
    batch->records = rewriter->records;
    batch->count = count;
}

void wly_rewriter_finish(const struct whylate_reader *reader)
{
    uint64_t unmatched = 0;
    for (size_t i = 0; i < reader->rewriter->rules.count; i++) {
        unmatched += wly_rules_finish(reader->rewriter->rules.items[i]);
    }
    wly_source_set(reader->sources, "records_unmatched_by_rules", "%" PRIu64, unmatched);
}

void wly_rewriter_restart(struct wly_rewriter *rewriter)
{
    for (size_t i = 0; rewriter && i < rewriter->rules.count; i++) {
        wly_rules_restart(rewriter->rules.items[i]);
        memset(rewriter->new_ids, 0, sizeof rewriter->new_ids);
    }
}

void wly_rewriter_free(struct wly_rewriter *rewriter)
{
    if (!rewriter) {
        return;
    }
    for (size_t i = 0; i < rewriter->rules.count; i++) {
        wly_rules_free(rewriter->rules.items[i]);
    }
    free(rewriter->rules.items);
    free(rewriter);
}
