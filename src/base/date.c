/* Dates by hand: strptime() has no fractions of a second, and follows the host program's locale. */
#include "base/date.h"

#include <ctype.h>
#include <string.h>

#define SECOND_NS 1000000000LL

/* Takes up to `most` digits, and returns how many there were. */
static int take_number(const char **at, int most, int *value)
{
    int count = 0;
    for (*value = 0; count < most && **at >= '0' && **at <= '9'; count++) {
        *value = *value * 10 + (*(*at)++ - '0');
    }
    return count;
}

static bool take(const char **at, const char *word)
{
    size_t length = strlen(word);
    bool found = strncasecmp(*at, word, length) == 0;
    *at += found ? length : 0;
    return found;
}

static bool take_month_name(const char **at, int *month)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    size_t length = 0;
    while (isalpha((unsigned char)(*at)[length])) {
        length++;
    }
    for (int i = 0; i < 12 && length >= 3; i++) {
        if (strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            *month = i + 1;
            return true;
        }
    }
    return false;
}

static bool days_since_1970(int year, int month, int day, int64_t *days)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1678 || year > 2261 || month < 1 || month > 12 || day < 1 ||
        day > before[month] - before[month - 1] + (month == 2 && is_leap)) {
        return false;
    }
    int earlier = year - 1;
    int leap_days = earlier / 4 - earlier / 100 + earlier / 400 - 477; /* those before 1970 */
    *days = (year - 1970) * 365 + leap_days + before[month - 1] + (month > 2 && is_leap) + day - 1;
    return true;
}

static bool take_date(const char **at, bool day_first, int64_t *days, bool *order_matters)
{
    int parts[3];
    int digits[3] = {0};
    char separator = 0;
    bool is_even = true;
    for (int i = 0; i < 3; i++) {
        if (i > 0) {
            is_even &= i == 1 || separator == **at;
            separator = **at;
            if (!separator || !strchr("-/., ", separator)) {
                return false;
            }
            *at += 1 + strspn(*at + 1, " ");
        }
        digits[i] = take_number(at, 4, &parts[i]);
        if (!digits[i] && (i == 2 || !take_month_name(at, &parts[i]))) {
            return false;
        }
    }
    bool is_named = !digits[0] || !digits[1];
    bool is_well_parted = is_named || (is_even && separator != ' ' && separator != ',');
    if ((!digits[0] && !digits[1]) || digits[1] > 2 || !is_well_parted) {
        return false;
    }
    if (digits[0] == 4) {
        return days_since_1970(parts[0], parts[1], parts[2], days);
    }
    int year = digits[2] == 2 ? parts[2] + (parts[2] < 70 ? 2000 : 1900) : parts[2];
    if (is_named || separator == '.') {
        day_first = digits[0] > 0;
    } else {
        *order_matters = true;
    }
    return days_since_1970(year, parts[day_first], parts[!day_first], days);
}

static bool take_time(const char **at, int64_t *ns)
{
    int hour;
    int minute;
    int second = 0;
    int fraction = 0;
    if (!take_number(at, 2, &hour) || *(*at)++ != ':' || take_number(at, 2, &minute) != 2) {
        return false;
    }
    if (**at == ':') {
        ++*at;
        if (take_number(at, 2, &second) != 2) {
            return false;
        }
        if (**at == '.' || **at == ',') {
            ++*at;
            for (int digits = take_number(at, 9, &fraction); digits < 9; digits++) {
                fraction *= 10;
            }
            *at += strspn(*at, "0123456789");
        }
    }
    if (**at) {
        take(at, " ");
        take(at, "\xE2\x80\xAF"); /* newer locale data has a narrow blank before AM */
        bool is_pm = take(at, "PM");
        if (is_pm || take(at, "AM")) {
            hour = hour > 12 ? 24 : hour % 12 + (is_pm ? 12 : 0);
        }
    }
    *ns = ((hour * 60 + minute) * 60 + second) * SECOND_NS + fraction;
    return hour < 24 && minute < 60 && second <= 60;
}

static bool take_zone(const char **at, int64_t *offset_ns)
{
    take(at, " ");
    bool is_named = take(at, "Z") || take(at, "UTC") || take(at, "GMT");
    if (**at != '+' && **at != '-') {
        return is_named;
    }
    int sign = *(*at)++ == '-' ? -1 : 1;
    int hours;
    int minutes;
    if (!take_number(at, 2, &hours)) {
        return false;
    }
    take(at, ":");
    take_number(at, 2, &minutes);
    *offset_ns = sign * (hours * 60 + minutes) * 60 * SECOND_NS;
    return hours < 24 && minutes < 60;
}

bool wly_date_read(const char *text, bool day_first, struct wly_date *date)
{
    *date = (struct wly_date){0};
    const char *at = text;
    date->has_date = text[strspn(text, "0123456789")] != ':';
    if (date->has_date) {
        int64_t days;
        if (!take_date(&at, day_first, &days, &date->order_matters)) {
            return false;
        }
        date->ns = days * WLY_DAY_NS;
        if (!*at) {
            return true;
        }
        at += strspn(at, "Tt_,@ ");
    }
    int64_t time_ns;
    int64_t offset_ns = 0;
    date->has_time = true;
    if (!take_time(&at, &time_ns)) {
        return false;
    }
    date->has_zone = *at != '\0';
    if (date->has_zone && !take_zone(&at, &offset_ns)) {
        return false;
    }
    date->ns += time_ns - offset_ns;
    return !*at;
}
