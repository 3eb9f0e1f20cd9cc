/* Records, journeys or hops as JSON Lines. */
#include "export/table_export.h"

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    return wly_table_export_begin(state, WHYLATE_TABLE_JSONL, reader, error);
}

const struct wly_exporter wly_exporter_jsonl = {
    .name = "jsonl",
    .endings = ".jsonl .ndjson",
    WLY_TABLE_EXPORTER(begin),
};
