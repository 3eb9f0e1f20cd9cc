/* Records, journeys or hops as Parquet. */
#include "export/table_export.h"

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    return wly_table_export_begin(state, WHYLATE_TABLE_PARQUET, reader, error);
}

const struct wly_exporter wly_exporter_parquet = {
    .name = "parquet",
    .is_binary = true,
    .endings = ".parquet",
    WLY_TABLE_EXPORTER(begin),
};
