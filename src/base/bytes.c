/* Spelling numbers without printf, which would take most of a text export's time. */
#include "base/bytes.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "format/characters.h"

void wly_bytes_add_utf8(struct wly_bytes *bytes, const char *text, size_t count)
{
    static const char replacement[] = "\xEF\xBF\xBD";
    char *at = wly_bytes_room(bytes, count * strlen(replacement));
    for (size_t i = 0; i < count;) {
        size_t length = (size_t)wly_utf8_length(text + i);
        if (length == 0 || length > count - i) {
            at = wly_put(at, replacement, strlen(replacement));
            i++;
        } else {
            at = wly_put(at, text + i, length);
            i += length;
        }
    }
    wly_bytes_end_at(bytes, at);
}

/* The eight digits of a value below 10^8, first digit in the lowest byte. Each step divides every
 * lane of the word at once, by multiplying. */
static uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007FU;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000FU;
    return tens | (pairs - tens * 10) << 8;
}

static char *put_digits(char *at, uint64_t digits, unsigned skipped)
{
    uint64_t text = (digits | 0x3030303030303030U) >> (8 * skipped);
    memcpy(at, &text, sizeof text);
    return at + 8 - skipped;
}

char *wly_put_u64(char *at, uint64_t value)
{
    if (value >= 100000000) {
        return put_digits(wly_put_u64(at, value / 100000000), eight_digits(value % 100000000), 0);
    }
    uint64_t digits = eight_digits(value);
    return put_digits(at, digits, value ? (unsigned)__builtin_ctzll(digits) / 8 : 7);
}

char *wly_put_i64(char *at, int64_t value)
{
    if (value >= 0) {
        return wly_put_u64(at, (uint64_t)value);
    }
    *at++ = '-';
    return wly_put_u64(at, -(uint64_t)value);
}

/* Values of up to six decimals, as most measurements are. Returns NULL for others. The test is
 * exact, as both sides of the division are whole numbers that a double holds. */
static char *put_short_decimal(char *at, double value)
{
    const uint64_t scale = 1000000;
    double size = fabs(value);
    if (!(size < 1e9)) {
        return NULL;
    }
    uint64_t scaled = (uint64_t)llround(size * (double)scale);
    if ((double)scaled / (double)scale != size) {
        return NULL;
    }
    if (signbit(value)) {
        *at++ = '-';
    }
    at = wly_put_u64(at, scaled / scale);
    *at++ = '.';
    at = put_digits(at, eight_digits(scaled % scale), 2);
    while (at[-1] == '0' && at[-2] != '.') {
        at--;
    }
    return at;
}

static locale_t plain_locale;

static void make_plain_locale(void)
{
    plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

char *wly_put_f64(char *at, double value)
{
    char *end = isnan(value) ? stpcpy(at, "nan") : put_short_decimal(at, value);
    if (end) {
        return end;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    locale_t users_locale = uselocale(plain_locale);
    for (int digits = 15; digits <= 17; digits++) {
        end = at + snprintf(at, WLY_NUMBER_BYTES, "%.*g", digits, value);
        if (digits == 17 || strtod(at, NULL) == value) {
            break;
        }
    }
    uselocale(users_locale);
    return strpbrk(at, ".ei") ? end : stpcpy(end, ".0");
}
