/* Dates in the dress of some tools, which is taken off for the one reader of dates. */
#include "import/table/dates.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/words.h"

#define MAX_DATE_BYTES 96
#define DIGITS "0123456789"
#define MAX_COUNT_DIGITS 4 /* of a stopwatch's days or hours */

/* The offset of a zone whose short name has one meaning, or NULL. */
static const char *offset_of(const char *zone)
{
    static const char *const zones[][2] = {
        {"WET", "+0000"},      {"CET WEST BST", "+0100"}, {"CEST EET", "+0200"},
        {"EEST MSK", "+0300"}, {"HKT SGT", "+0800"},      {"JST KST", "+0900"},
        {"AEST", "+1000"},     {"AEDT", "+1100"},         {"EDT", "-0400"},
        {"EST CDT", "-0500"},  {"MDT", "-0600"},          {"MST PDT", "-0700"},
        {"PST", "-0800"},
    };
    for (size_t i = 0; i < sizeof zones / sizeof *zones; i++) {
        if (wly_is_one_of(zone, zones[i][0])) {
            return zones[i][1];
        }
    }
    return NULL;
}

/* Java's "+02:00[Europe/Paris]", Go's "+0200 CEST m=+0.25" and Wireshark's "CEST". */
static void plain_zone(char *text)
{
    char *tail = strchr(text, '[');
    tail = tail ? tail : strstr(text, " m=");
    if (tail) {
        *tail = '\0';
    }
    char *name = strrchr(text, ' ');
    if (!name || !isalpha((unsigned char)name[1])) {
        return;
    }
    size_t offset_bytes = strlen("+0200");
    if ((size_t)(name - text) > offset_bytes && strchr("+-", *(name - offset_bytes))) {
        *name = '\0';
    } else if (offset_of(name + 1)) {
        memcpy(name + 1, offset_of(name + 1), offset_bytes + 1);
    }
}

/* ISO's basic "20240726T174600.47Z", and FIX's "20240726-17:46:00.47". */
static void part_digits(const char *text, char *plain, size_t capacity)
{
    if (strspn(text, DIGITS) != 8 || !text[8] || !strchr("T-_ ", text[8])) {
        snprintf(plain, capacity, "%s", text);
        return;
    }
    const char *time = text + 9;
    size_t used = (size_t)snprintf(plain, capacity, "%.4s-%.2s-%.2sT", text, text + 4, text + 6);
    if (strspn(time, DIGITS) == 6) {
        used += (size_t)snprintf(plain + used, capacity - used, "%.2s:%.2s:", time, time + 2);
        time += 4;
    }
    snprintf(plain + used, capacity - used, "%s", time);
}

/* C's "Tue Mar  1 13:13:25 2016", mail's "Tue, 01 Mar 2016 13:13:25 GMT", and the web servers'
 * "[01/Mar/2016:13:13:25 +0100]". */
static void order_parts(char *text)
{
    char month[4];
    char time[32];
    char year[5];
    char day[3];
    int used = 0;
    bool is_from_c = sscanf(text, "%*3[A-Za-z] %3[A-Za-z] %2[0-9] %31[0-9:.] %4[0-9]%n", month, day,
                            time, year, &used) == 4 &&
                     !text[used];
    if (is_from_c || sscanf(text + (*text == '['), "%2[0-9]/%3[A-Za-z]/%4[0-9]:%31[^]]", day, month,
                            year, time) == 4) {
        sprintf(text, "%s %s %s %s", month, day, year, time);
    } else if (isalpha((unsigned char)text[0]) && strcspn(text, ",") == strlen("Tue") &&
               text[strlen("Tue")]) {
        const char *date = text + strlen("Tue,");
        date += strspn(date, " ");
        memmove(text, date, strlen(date) + 1);
    }
}

/* What a stopwatch shows: "1:02.5", "75:30", "26:03:04.5", or behind days "1-02:03:04",
 * "1.02:03:04" and "1 day, 2:03:04". Two whole parts are hours and minutes, as in a time of day. */
static bool read_elapsed(const char *text, struct wly_date *date)
{
    static const char *const day_marks[] = {"-", ".", " days, ", " day, ", " days ", " day "};
    size_t digits = strspn(text, DIGITS);
    int64_t days = -1;
    for (size_t i = 0; i < WLY_COUNT_OF(day_marks) && days < 0; i++) {
        if (digits && digits <= MAX_COUNT_DIGITS &&
            strncmp(text + digits, day_marks[i], strlen(day_marks[i])) == 0) {
            days = strtol(text, NULL, 10);
            text += digits + strlen(day_marks[i]);
        }
    }
    digits = strspn(text, DIGITS);
    if (!digits || digits > MAX_COUNT_DIGITS || text[digits] != ':' ||
        strspn(text + digits + 1, DIGITS) != 2) {
        return false;
    }
    char after = text[digits + strlen(":30")];
    bool is_minutes = after == '.' || after == ',';
    char rest[MAX_DATE_BYTES];
    snprintf(rest, sizeof rest, "%s%s", is_minutes ? "0:00" : "0", text + digits);
    if ((days >= 0 && after != ':') || !wly_date_read(rest, false, date) || date->has_zone) {
        return false;
    }
    date->ns += strtol(text, NULL, 10) * (WLY_DAY_NS / (is_minutes ? 24 * 60 : 24));
    date->ns += WLY_MAX(days, 0) * WLY_DAY_NS;
    date->has_date = days >= 0 || date->ns >= WLY_DAY_NS;
    return true;
}

bool wly_table_date_read(const char *text, bool day_first, struct wly_date *date)
{
    struct wly_date elapsed;
    if (wly_date_read(text, day_first, date)) {
        return true;
    }
    if (read_elapsed(text, &elapsed)) {
        *date = elapsed;
        return true;
    }
    if (strlen(text) > MAX_DATE_BYTES) {
        return false;
    }
    char plain[MAX_DATE_BYTES + 16]; /* with room for marks and an offset */
    part_digits(text, plain, sizeof plain);
    order_parts(plain);
    plain_zone(plain);
    return strcmp(plain, text) != 0 && wly_date_read(plain, day_first, date);
}
