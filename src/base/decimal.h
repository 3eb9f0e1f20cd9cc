/* Decimal numbers read without floating point, so that epoch times keep every nanosecond. */
#ifndef WLY_BASE_DECIMAL_H
#define WLY_BASE_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

/* digits * 10^exponent. */
struct wly_decimal {
    uint64_t digits;
    int32_t exponent;
    bool negative;
    bool is_cut; /* digits were left out */
};

/* Reads "12", "-0.5", ".5" or "1.7e9", with `point` as the decimal mark. Returns the place behind
 * the number, or NULL if `text` does not begin with one. */
const char *wly_decimal_read(const char *text, char point, struct wly_decimal *decimal);

/* decimal * 10^power, rounded down. Returns false if its magnitude needs more than 64 bits. */
bool wly_decimal_scale(const struct wly_decimal *decimal, int power, __int128 *value);

/* Both steps for a time that is not negative. `power` is 9 for seconds and 3 for microseconds. */
const char *wly_decimal_read_ns(const char *text, int power, uint64_t *ns);

#endif
