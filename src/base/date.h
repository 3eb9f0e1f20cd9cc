/* Dates and times of day as text, read exactly to the nanosecond. */
#ifndef WLY_BASE_DATE_H
#define WLY_BASE_DATE_H

#include <stdbool.h>
#include <stdint.h>

#define WLY_DAY_NS 86400000000000LL

struct wly_date {
    int64_t
        ns; /* since 1970 in UTC, which a time without a zone is taken to be; or since midnight */
    bool has_date, has_time, has_zone;
    bool order_matters; /* as in 01/02/2024: `day_first` chose between two readings */
};

/* Reads the whole of "2024-07-26T17:46:00.4721777+02:00", "2024/07/26 17:46", "26.07.2024
 * 17:46:00", "7/26/2024 5:46:00 PM", "Jul 26, 2024 17:46:00 UTC", "17:46:00,472" and the like, for
 * the years 1678 to 2261. `day_first` settles dates with slashes or dashes whose year comes last.
 */
bool wly_date_read(const char *text, bool day_first, struct wly_date *date);

#endif
