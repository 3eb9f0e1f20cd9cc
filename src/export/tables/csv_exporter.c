/* Records, journeys or hops as CSV. */
#include "export/table_export.h"

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    return wly_table_export_begin(state, WHYLATE_TABLE_CSV, reader, error);
}

const struct wly_exporter wly_exporter_csv = {
    .name = "csv",
    .endings = ".csv",
    WLY_TABLE_EXPORTER(begin),
};
