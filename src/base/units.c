#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* Three significant digits, without trailing zeros. */
static struct wly_words in_unit(double value, const char *unit)
{
    struct wly_words words;
    snprintf(words.text, sizeof words.text, value < 999.5 ? "%.3g %s" : "%.0f %s", value, unit);
    return words;
}

static char shown_count[8]; /* empty for real times */

void wly_show_durations_as(const char *counted)
{
    snprintf(shown_count, sizeof shown_count, "%s", counted);
}

const char *wly_durations_shown_as(void)
{
    return shown_count;
}

struct wly_words wly_duration(uint64_t ns)
{
    if (*shown_count) {
        struct wly_words words;
        snprintf(words.text, sizeof words.text, "%.23s %.*s", wly_count(ns).text,
                 (int)strlen(shown_count) - (ns == 1), shown_count);
        return words;
    }
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    double value = (double)ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < WLY_COUNT_OF(units); unit++) {
        value /= 1000;
    }
    return in_unit(value, units[unit]);
}

struct wly_words wly_time(uint64_t ns, uint64_t ps)
{
    if (!ps || ps >= 999500) {
        return wly_duration(ps ? (ps + 500) / 1000 : ns);
    }
    return ps < 1000 ? in_unit((double)ps, "ps") : in_unit((double)ps / 1000, "ns");
}

struct wly_words wly_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < WLY_COUNT_OF(units); unit++) {
        value /= 1024;
    }
    return in_unit(value, units[unit]);
}

struct wly_words wly_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct wly_words words = {{0}};
    char *out = words.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0) {
            *out++ = ',';
        }
        *out++ = digits[i];
    }
    return words;
}

bool wly_parse_time(const char *text, uint64_t *ns, uint64_t *ps)
{
    static const struct {
        const char *name;
        uint64_t ps;
    } units[] = {{"ps", 1},
                 {"ns", 1000},
                 {"us", 1000000},
                 {"µs", 1000000},
                 {"μs", 1000000},
                 {"ms", 1000000000},
                 {"s", 1000000000000},
                 {"min", 60000000000000},
                 {"h", 3600000000000000}};

    /* In integers, so that 0.3ms is exactly 300,000 ns. */
    unsigned __int128 digits = 0;
    unsigned __int128 divisor = 1;
    int digit_count = 0;
    bool in_fraction = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
        } else if (++digit_count <= 20) {
            digits = digits * 10 + (unsigned)(*text - '0');
            divisor *= in_fraction ? 10 : 1;
        }
    }
    if (digit_count == 0 || digit_count > 20) {
        return false;
    }
    text += strspn(text, " ");
    for (size_t i = 0; i < WLY_COUNT_OF(units); i++) {
        if (strcasecmp(text, units[i].name) == 0 || (!*text && digits == 0)) {
            unsigned __int128 total = digits * units[i].ps / divisor;
            *ns = (uint64_t)(total / 1000);
            *ps = total <= UINT64_MAX ? (uint64_t)total : 0;
            return total / 1000 <= UINT64_MAX;
        }
    }
    return false;
}

bool wly_parse_duration(const char *text, uint64_t *ns)
{
    uint64_t ps;
    return wly_parse_time(text, ns, &ps);
}

bool wly_parse_u64(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)text[0])) {
        return false;
    }
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return !errno && !*end;
}
