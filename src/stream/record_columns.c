#include "stream/record_columns.h"

const struct whylate_column wly_own_columns[WLY_OWN_COLUMNS] = {
    [WLY_OWN_TIME] = {"time_ns", WHYLATE_COLUMN_U64},
    [WLY_OWN_EVENT] = {"event", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_ID] = {"id", WHYLATE_COLUMN_U64},
    [WLY_OWN_KIND] = {"kind", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_ROLE] = {"role", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_PROCESS] = {"process", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_PID] = {"pid", WHYLATE_COLUMN_I64},
    [WLY_OWN_TID] = {"tid", WHYLATE_COLUMN_I64},
    [WLY_OWN_ORDINAL] = {"ordinal", WHYLATE_COLUMN_U64},
    [WLY_OWN_HOST] = {"host", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_CLOCK] = {"clock", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_CYCLE] = {"cycle", WHYLATE_COLUMN_U64},
    [WLY_OWN_SPACE] = {"space", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_CHILD_SPACE] = {"child_space", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_PLACE] = {"place", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_CAUSE] = {"cause", WHYLATE_COLUMN_TEXT},
    [WLY_OWN_GENERATION] = {"generation", WHYLATE_COLUMN_U64},
    [WLY_OWN_FLAGS] = {"flags", WHYLATE_COLUMN_TEXT},
};

const char *const wly_place_names[WLY_PLACE_COUNT] = {"", "first", "middle", "end", "may_begin"};

const char *const wly_record_flag_names[WLY_RECORD_FLAG_COUNT] = {
    "backdated", "late", "ambiguous", "skewed", "clamped", "derived"};
