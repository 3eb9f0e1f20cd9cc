/* Numbers and dates as programs, spreadsheets and people write them. */
#include "import/table/cell.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/words.h"
#include "import/table/dates.h"

#define MAX_NUMBER_BYTES 64

int wly_unit_power(const char *word)
{
    static const char *const units[] = {
        "ps psec picos picosec picosecs picosecond picoseconds",
        "ns nsec nsecs nano nanos nanosec nanosecs nanosecond nanoseconds",
        "us µs μs \xB5s usec usecs µsec micro micros microsec microsecs microsecond microseconds",
        "ms msec msecs milli millis millisec millisecs millisecond milliseconds",
        "s sec secs second seconds",
    };
    for (int i = 0; i < 5; i++) {
        if (wly_is_one_of(word, units[i])) {
            return 3 * i - 3;
        }
    }
    return WLY_NO_UNIT;
}

const char *wly_unit_name(int power)
{
    static const char *const names[] = {"ps", "ns", "us", "ms", "s"};
    return names[power / 3 + 1];
}

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9') {
        count++;
    }
    return count;
}

/* Whether the one mark in a number, which is at `mark`, could as well part thousands. */
static bool could_part_thousands(const char *digits, const char *mark, const char *end)
{
    return end - mark == 4 && mark > digits && mark - digits <= 3 && *digits != '0' &&
           count_digits(mark + 1) == 3;
}

static void finish_number(struct wly_cell *cell)
{
    const struct wly_decimal *number = &cell->number;
    cell->kind = WLY_CELL_NUMBER;
    if (number->exponent < 0) {
        uint64_t digits = number->digits;
        int32_t exponent = number->exponent;
        for (; exponent < 0 && digits % 10 == 0; exponent++) {
            digits /= 10;
        }
        cell->clues |= exponent < 0 ? WLY_CLUE_FRACTION : 0;
    } else if (number->exponent > 0) {
        __int128 whole;
        cell->clues |= wly_decimal_scale(number, 0, &whole) ? 0 : WLY_CLUE_HUGE;
        cell->clues |= number->exponent >= 3 && number->digits < 1000000 ? WLY_CLUE_ROUNDED : 0;
    }
}

/* The usual cell: digits with at most one decimal mark. */
static bool read_plain_number(const char *text, struct wly_dialect dialect, struct wly_cell *cell)
{
    char point = '.';
    const char *end = wly_decimal_read(text, point, &cell->number);
    if (end && *end == ',') {
        point = ',';
        end = wly_decimal_read(text, point, &cell->number);
    }
    if (!end || *end) {
        return false;
    }
    const char *digits = text + (*text == '-' || *text == '+');
    const char *mark = cell->number.exponent < 0 ? end + cell->number.exponent - 1 : NULL;
    if (cell->number.exponent == -3 && mark >= text && could_part_thousands(digits, mark, end)) {
        cell->clues = point == ',' ? WLY_CLUE_EITHER_COMMA : WLY_CLUE_EITHER_POINT;
        cell->number.exponent = (point == ',') == dialect.decimal_comma ? -3 : 0;
    } else if (mark) {
        cell->clues = point == ',' ? WLY_CLUE_DECIMAL_COMMA : WLY_CLUE_DECIMAL_POINT;
    } else if (digits[0] == '0' && isdigit((unsigned char)digits[1])) {
        cell->clues = WLY_CLUE_LEADING_ZERO;
    }
    finish_number(cell);
    return true;
}

/* The bytes of the mark at `text` that could part thousands, or 0. */
static size_t group_mark_bytes(const char *text)
{
    static const char *const marks[] = {
        ",", ".", " ", "'", "_", "\xC2\xA0", "\xA0", "’", "\xE2\x80\xAF", "\xE2\x80\x89"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        if (strncmp(text, marks[i], strlen(marks[i])) == 0) {
            return strlen(marks[i]);
        }
    }
    return 0;
}

/* "1,722,015,960.47", "1.722.015.960,47", "1 722 015 960" and "1,72,20,15,960". */
static bool read_grouped_number(const char *text, struct wly_cell *cell)
{
    char plain[MAX_NUMBER_BYTES];
    size_t sign = *text == '-' || *text == '+';
    size_t digits = count_digits(text + sign);
    const char *mark = text + sign + digits;
    size_t mark_bytes = group_mark_bytes(mark);
    if (digits < 1 || digits > 3 || !mark_bytes) {
        return false;
    }
    char *out = mempcpy(plain, text, sign + digits);
    const char *at = mark;
    for (; strncmp(at, mark, mark_bytes) == 0; at += mark_bytes + digits) {
        digits = count_digits(at + mark_bytes);
        if (digits != 3 && !(digits == 2 && *mark == ',')) {
            return false;
        }
        out = mempcpy(out, at + mark_bytes, digits);
    }
    memcpy(out, at, strlen(at) + 1);
    const char *end = wly_decimal_read(plain, *at == ',' ? ',' : '.', &cell->number);
    if (digits != 3 || !end || *end ||
        (*mark == '.' && *at != ',' && mark + 12 == at && cell->number.digits < 256000000000)) {
        return false; /* the last case is a network address, such as 192.168.100.200 */
    }
    if (*mark == '.' || *at == ',') {
        cell->clues = WLY_CLUE_DECIMAL_COMMA;
    } else if (*mark == ',' || *at == '.') {
        cell->clues = WLY_CLUE_DECIMAL_POINT;
    }
    finish_number(cell);
    return true;
}

/* A number in any dress: grouped, with a unit, with a typographic minus, or guarded from a
 * spreadsheet as ="12" or '12. */
static bool read_dressed_number(const char *text, struct wly_dialect dialect, struct wly_cell *cell)
{
    char number[MAX_NUMBER_BYTES];
    text += strspn(text, "='\" ");
    bool has_minus = strncmp(text, "−", strlen("−")) == 0;
    text += has_minus ? strlen("−") : 0;
    size_t length = strlen(text);
    if (length >= sizeof number || !(isdigit((unsigned char)text[*text == '-']))) {
        return false;
    }
    memcpy(number, text, length + 1);
    while (strchr("\" ", number[length - 1])) {
        number[--length] = '\0';
    }
    while (!isdigit((unsigned char)number[length - 1])) {
        length--;
    }
    const char *unit = number + length + group_mark_bytes(number + length);
    int power = *unit ? wly_unit_power(unit) : 0;
    bool has_unit = *unit != '\0';
    number[length] = '\0';
    if (power == WLY_NO_UNIT ||
        (!read_plain_number(number, dialect, cell) && !read_grouped_number(number, cell))) {
        return false;
    }
    cell->number.negative |= has_minus;
    cell->number.exponent += power;
    cell->clues |= has_unit ? WLY_CLUE_OWN_UNIT : 0;
    return true;
}

/* "1h2m3.5s", as Go writes what takes a minute or more. */
static bool read_minutes(const char *text, struct wly_cell *cell)
{
    static const struct {
        char letter;
        uint64_t seconds;
    } parts[] = {{'h', 3600}, {'m', 60}, {'s', 1}};
    __int128 total_ns = 0;
    size_t count = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        uint64_t ns;
        const char *end = wly_decimal_read_ns(text, 9, &ns);
        if (end && *end == parts[i].letter) {
            total_ns += (__int128)ns * parts[i].seconds;
            text = end + 1;
            count++;
        }
    }
    if (count < 2 || *text || total_ns > INT64_MAX) {
        return false;
    }
    *cell = (struct wly_cell){WLY_CELL_NUMBER, WLY_CLUE_OWN_UNIT, {.digits = (uint64_t)total_ns}};
    return true;
}

static bool read_date(const char *text, struct wly_dialect dialect, struct wly_cell *cell)
{
    struct wly_date date;
    struct wly_date other;
    if (!wly_table_date_read(text, dialect.day_first, &date)) {
        if (!date.order_matters || !wly_table_date_read(text, !dialect.day_first, &date)) {
            return false;
        }
        cell->clues = dialect.day_first ? WLY_CLUE_MONTH_FIRST : WLY_CLUE_DAY_FIRST;
    } else if (date.order_matters && wly_table_date_read(text, !dialect.day_first, &other)) {
        cell->clues = WLY_CLUE_EITHER_ORDER;
    } else if (date.order_matters) {
        cell->clues = dialect.day_first ? WLY_CLUE_DAY_FIRST : WLY_CLUE_MONTH_FIRST;
    }
    cell->kind = WLY_CELL_DATE;
    cell->clues |= date.has_date ? 0 : WLY_CLUE_NO_DATE;
    if (date.has_time) {
        cell->clues |= WLY_CLUE_TIME_OF_DAY | (date.has_zone ? WLY_CLUE_ZONE : WLY_CLUE_NO_ZONE);
    }
    const char *minutes = text + count_digits(text);
    if (*minutes == ':') {
        cell->clues |= strlen(minutes) == strlen(":30") ? WLY_CLUE_TWO_PARTS : WLY_CLUE_SECONDS;
    }
    cell->number = (struct wly_decimal){.digits = (uint64_t)(date.ns < 0 ? -date.ns : date.ns),
                                        .negative = date.ns < 0};
    return true;
}

static bool means_missing(const char *text)
{
    /* The first test spares most words the second. */
    return strchr("nN#<\\-?.(\xE2", *text) &&
           wly_is_one_of(text, "na n/a n.a. nan -nan nat null none nil #n/a #na <na> \\n - -- --- "
                               "? . (null) – —");
}

void wly_cell_read(const char *text, struct wly_dialect dialect, struct wly_cell *cell)
{
    cell->clues = 0;
    if (!*text) {
        cell->kind = WLY_CELL_MISSING;
    } else if (!read_plain_number(text, dialect, cell)) {
        cell->kind = means_missing(text) ? WLY_CELL_MISSING : WLY_CELL_TEXT;
        bool is_word = isalpha((unsigned char)text[0]) && !strchr(text, ':');
        if (cell->kind == WLY_CELL_TEXT && !is_word && !read_date(text, dialect, cell) &&
            !read_minutes(text, cell)) {
            read_dressed_number(text, dialect, cell);
        }
    }
}

double wly_cell_value(const struct wly_cell *cell)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9, 1e10,
                                    1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20};
    double value = (double)cell->number.digits;
    int32_t exponent = cell->number.exponent;
    if (exponent < 0 && exponent >= -20) {
        value /= powers[-exponent];
    } else if (exponent && value != 0) {
        value *= pow(10, exponent);
    }
    return cell->number.negative ? -value : value;
}
