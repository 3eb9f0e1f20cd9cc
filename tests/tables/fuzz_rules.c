/* Any bytes as rules for a small table. */
#include "../text/memory_file.h"
#include "stream/rules/rules.h"

static const char table[] = "t_ns,event,id,thread,n,word,x\n1,a,1,m,7,p,-1\n2,b,1,w,7,q,0.5\n"
                            "3,a,2,m,8,,2\n4,b,,w,8,p,\n";

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    struct whylate_reader *reader =
        whylate_reader_open(memory_file(table, sizeof table - 1), NULL, NULL);
    uint64_t new_ids[2] = {0};
    struct wly_yaml *root = wly_yaml_parse("rules", (const char *)bytes, count, NULL);
    struct wly_rules *rules = wly_rules_new(root, true, reader, new_ids, NULL);
    struct whylate_batch batch;
    while (rules && whylate_reader_next(reader, &batch, NULL) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            struct whylate_record out[WLY_MAX_RECORDS_PER_RULE];
            uint64_t words[3 * WLY_MAX_RECORDS_PER_RULE];
            wly_rules_apply(rules, &batch.records[i], out, words);
        }
    }
    if (rules) {
        wly_rules_finish(rules);
    }
    wly_rules_free(rules);
    whylate_reader_close(reader);
    return 0;
}
