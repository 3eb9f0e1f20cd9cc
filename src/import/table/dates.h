#ifndef WLY_IMPORT_TABLE_DATES_H
#define WLY_IMPORT_TABLE_DATES_H

#include "base/date.h"

/* Like wly_date_read(), but also with a zone's name, without marks, or as a stopwatch shows it. */
bool wly_table_date_read(const char *text, bool day_first, struct wly_date *date);

#endif
