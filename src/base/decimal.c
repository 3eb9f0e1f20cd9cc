/* Exact decimal numbers. */
#include "base/decimal.h"

#include <stddef.h>

#define MAX_POWER 19      /* of ten, in 64 bits */
#define MAX_EXPONENT 9999 /* far past any that leaves a digit */

static const uint64_t powers_of_ten[MAX_POWER + 1] = {1U,
                                                      10U,
                                                      100U,
                                                      1000U,
                                                      10000U,
                                                      100000U,
                                                      1000000U,
                                                      10000000U,
                                                      100000000U,
                                                      1000000000U,
                                                      10000000000U,
                                                      100000000000U,
                                                      1000000000000U,
                                                      10000000000000U,
                                                      100000000000000U,
                                                      1000000000000000U,
                                                      10000000000000000U,
                                                      100000000000000000U,
                                                      1000000000000000000U,
                                                      10000000000000000000U};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Appends digits while they fit, and returns the place of the first that was not taken. */
static const char *take_digits(const char *at, uint64_t *digits)
{
    uint64_t value = *digits;
    /* Four at a time, so that fewer multiplications wait for each other. */
    for (; value < 1000000000000000U && is_digit(at[0]) && is_digit(at[1]) && is_digit(at[2]) &&
           is_digit(at[3]);
         at += 4) {
        int four = at[0] * 1000 + at[1] * 100 + at[2] * 10 + at[3] - '0' * 1111;
        value = value * 10000 + (uint64_t)four;
    }
    for (; is_digit(*at); at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (value >= UINT64_MAX / 10 && (value > UINT64_MAX / 10 || digit > UINT64_MAX % 10)) {
            break;
        }
        value = value * 10 + digit;
    }
    *digits = value;
    return at;
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at)) {
        at++;
    }
    return at;
}

static const char *take_exponent(const char *at, int32_t *exponent)
{
    const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
    if (!is_digit(*digit)) {
        return at;
    }
    int32_t value = 0;
    for (; is_digit(*digit); digit++) {
        value = value < MAX_EXPONENT ? value * 10 + (*digit - '0') : value;
    }
    *exponent += at[1] == '-' ? -value : value;
    return digit;
}

const char *wly_decimal_read(const char *text, char point, struct wly_decimal *decimal)
{
    *decimal = (struct wly_decimal){.negative = *text == '-'};
    text += *text == '-' || *text == '+';
    if (!is_digit(text[0]) && !(text[0] == point && is_digit(text[1]))) {
        return NULL;
    }
    const char *taken = take_digits(text, &decimal->digits);
    const char *at = skip_digits(taken);
    decimal->exponent = (int32_t)(at - taken);
    if (*at == point) {
        const char *fraction = at + 1;
        taken = decimal->exponent ? fraction : take_digits(fraction, &decimal->digits);
        decimal->exponent -= (int32_t)(taken - fraction);
        at = skip_digits(taken);
    }
    decimal->is_cut = at != taken;
    return *at == 'e' || *at == 'E' ? take_exponent(at, &decimal->exponent) : at;
}

bool wly_decimal_scale(const struct wly_decimal *decimal, int power, __int128 *value)
{
    uint64_t magnitude = decimal->digits;
    power += decimal->exponent;
    if (power < 0) {
        magnitude = power < -MAX_POWER ? 0 : decimal->digits / powers_of_ten[-power];
        bool is_whole =
            magnitude ? magnitude * powers_of_ten[-power] == decimal->digits : decimal->digits == 0;
        magnitude += decimal->negative && !is_whole;
    } else if (magnitude && (power > (decimal->is_cut ? 0 : MAX_POWER) ||
                             __builtin_mul_overflow(magnitude, powers_of_ten[power], &magnitude))) {
        return false;
    }
    *value = decimal->negative ? -(__int128)magnitude : (__int128)magnitude;
    return true;
}

const char *wly_decimal_read_ns(const char *text, int power, uint64_t *ns)
{
    struct wly_decimal decimal;
    __int128 value;
    const char *end = wly_decimal_read(text, '.', &decimal);
    if (!end || !wly_decimal_scale(&decimal, power, &value) || value < 0) {
        return NULL;
    }
    *ns = (uint64_t)value;
    return end;
}
