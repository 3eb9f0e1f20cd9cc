/* The words of an exported table of records, which its writer and its reader share. */
#ifndef WLY_STREAM_RECORD_COLUMNS_H
#define WLY_STREAM_RECORD_COLUMNS_H

#include <whylate/read.h>
#include <whylate/table.h>

/* The columns that are not an event's fields. */
enum wly_own_column {
    WLY_OWN_TIME,
    WLY_OWN_EVENT,
    WLY_OWN_ID,
    WLY_OWN_KIND,
    WLY_OWN_ROLE,
    WLY_OWN_PROCESS,
    WLY_OWN_PID,
    WLY_OWN_TID,
    WLY_OWN_ORDINAL,
    /* The rest exist only if some record has a value for them. */
    WLY_OWN_HOST,
    WLY_OWN_CLOCK,
    WLY_OWN_CYCLE,
    WLY_OWN_SPACE,
    WLY_OWN_CHILD_SPACE,
    WLY_OWN_PLACE,
    WLY_OWN_CAUSE,
    WLY_OWN_GENERATION,
    WLY_OWN_FLAGS,
    WLY_OWN_COLUMNS
};
#define WLY_ALWAYS_WRITTEN_COLUMNS (WLY_OWN_ORDINAL + 1)

extern const struct whylate_column wly_own_columns[WLY_OWN_COLUMNS];

/* By enum whylate_place. An inferred place has an empty name. */
#define WLY_PLACE_COUNT (WHYLATE_PLACE_MAY_BEGIN + 1)
extern const char *const wly_place_names[WLY_PLACE_COUNT];

/* By the bit's number in enum whylate_record_flag. */
#define WLY_RECORD_FLAG_COUNT 6
extern const char *const wly_record_flag_names[WLY_RECORD_FLAG_COUNT];

#endif
