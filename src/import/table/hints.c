#include "import/table/hints.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "import/table/cell.h"

#define STARTS "start begin enter started starttime"
#define ENDS "end stop exit finish finished ended endtime completed"
#define MESSAGES                                                                            \
    "message msg packet pkt request req trace frame sample job item order transaction txn " \
    "correlation task slot"
#define SEQUENCES "seq seqno seqnum sequence sn"
#define TOTALS "latency lat duration dur elapsed took total rtt owd"
#define KEYS "id uid uuid guid key no nr num number index idx"
#define STAGES \
    "stage event probe tracepoint checkpoint point step phase hop span activity operation"

#define MAX_NAME_BYTES 256U

enum position {
    ONLY,
    FIRST,
    LAST,
    ANYWHERE
};

/* The first row that fits a name gives its meaning. */
static const struct {
    enum position position;
    enum wly_meaning meaning;
    const char *words;
} vocabulary[] = {
    {ONLY, WLY_MEANS_MESSAGE,
     "id uid uuid msgid messageid packetid pktid requestid reqid traceid " SEQUENCES},
    {ONLY, WLY_MEANS_STAGE, STAGES " eventname stagename"},
    {ONLY, WLY_MEANS_WRITER, "stream thread role tid ring worker process host"},
    {ONLY, WLY_MEANS_QUANTITY, "min max mean avg median stddev"},
    {LAST, WLY_MEANS_STAGE, "stage"},
    {LAST, WLY_MEANS_KEY, KEYS " " SEQUENCES},
    {LAST, WLY_MEANS_NAME, "name label action op type state marker tag location where what"},
    {LAST, WLY_MEANS_QUANTITY,
     "length len size bytes bits count cpu core port pid tid priority prio version status code "
     "flags rate bps kbps mbps hz khz mhz db dbm snr depth retries tokens"},
    {ANYWHERE, WLY_MEANS_QUANTITY,
     "deadline due expiry expires timeout budget period per ttl slo sla threshold"},
    {ANYWHERE, WLY_MEANS_TIME, "timestamp ts stamp tstamp datetime epoch at utc " STARTS " " ENDS},
    {ANYWHERE, WLY_MEANS_TOTAL, TOTALS},
    {ANYWHERE, WLY_MEANS_DURATION, "delay wait diff delta jitter interval gap slack"},
    {ANYWHERE, WLY_MEANS_TIME, "time t clock when"},
    {FIRST, WLY_MEANS_TIME, "in out send sent recv receive received arrival done"},
};

static bool ends_with(const char *word, const char *end)
{
    size_t length = strlen(word);
    return length >= strlen(end) && strcasecmp(word + length - strlen(end), end) == 0;
}

static enum wly_meaning look_up(const struct wly_name_words *words)
{
    const char *last = words->items[words->count - 1];
    for (size_t i = 0; i < WLY_COUNT_OF(vocabulary); i++) {
        enum position position = vocabulary[i].position;
        const char *list = vocabulary[i].words;
        if (position == ANYWHERE
                ? wly_words_have(words, list)
                : (position != ONLY || words->count == 1) &&
                      wly_is_one_of(position == LAST ? last : words->items[0], list)) {
            return vocabulary[i].meaning;
        }
    }
    return ends_with(last, "time") || ends_with(last, "timestamp") ? WLY_MEANS_TIME
                                                                   : WLY_MEANS_NOTHING;
}

/* "MB/s", "rate_mb_s" and "tokens_per_sec" are not in seconds. */
static bool is_rate(const char *name, const struct wly_name_words *words)
{
    return ends_with(name, "/s") || ends_with(name, "/s)") || ends_with(name, "/s]") ||
           ends_with(name, "/sec") ||
           (words->count > 1 && wly_unit_power(words->items[words->count - 1]) != WLY_NO_UNIT &&
            wly_is_one_of(words->items[words->count - 2],
                          "per kb mb gb kib mib gib bytes bits kbit mbit gbit"));
}

static bool is_bare(const struct wly_name_words *words)
{
    for (int i = 0; i < words->count; i++) {
        if (wly_unit_power(words->items[i]) == WLY_NO_UNIT &&
            !isdigit((unsigned char)*words->items[i]) &&
            !wly_is_one_of(words->items[i],
                           TOTALS " request req response e e2 e2e end to http time in")) {
            return false;
        }
    }
    return true;
}

/* In "request_id", "event_name" and "response_time" it takes two words to say it. */
static enum wly_meaning meaning_of(const char *name, const struct wly_name_words *words)
{
    if (strcasestr(name, "e2e") || strcasestr(name, "end_to_end")) {
        return WLY_MEANS_TOTAL;
    }
    enum wly_meaning meaning = look_up(words);
    const char *first = words->items[0];
    bool is_pair = words->count == 2;
    if (is_pair && (meaning == WLY_MEANS_KEY || meaning == WLY_MEANS_NAME)) {
        if (meaning == WLY_MEANS_KEY && wly_is_one_of(first, MESSAGES " " SEQUENCES)) {
            return WLY_MEANS_MESSAGE;
        }
        if (wly_is_one_of(first, "stream thread worker process host")) {
            return WLY_MEANS_WRITER;
        }
        return meaning == WLY_MEANS_NAME && wly_is_one_of(first, STAGES) ? WLY_MEANS_STAGE
                                                                         : meaning;
    }
    if (words->count > 1 && wly_is_one_of(first, "response request") &&
        (wly_is_one_of(words->items[1], "time") ||
         (is_pair && wly_unit_power(words->items[1]) != WLY_NO_UNIT))) {
        return WLY_MEANS_TOTAL;
    }
    return words->count == 1 && wly_is_one_of(first, MESSAGES) ? WLY_MEANS_MESSAGE : meaning;
}

/* Makes one word of "milli seconds" and of "mS". One letter is a prefix only where it touches its
 * base, or as in "m_sec": "p99_s" and "n_seconds" are in seconds. */
static void join_prefixes(const char *name, struct wly_name_words *words)
{
    for (int i = 0; i + 1 < words->count; i++) {
        const char *prefix = words->items[i];
        const char *base = words->items[i + 1];
        char joined[2 * WLY_MAX_WORD_BYTES];
        snprintf(joined, sizeof joined, "%s%s", prefix, base);
        bool is_prefix = wly_is_one_of(prefix, "milli micro nano pico µ μ") ||
                         (wly_is_one_of(prefix, "m u") && base[1]) ||
                         (wly_is_one_of(prefix, "m u n p") && strstr(name, joined));
        if (is_prefix && wly_unit_power(base) == 9) {
            int power = wly_is_one_of(prefix, "m milli")  ? 6
                        : wly_is_one_of(prefix, "n nano") ? 0
                        : wly_is_one_of(prefix, "p pico") ? -3
                                                          : 3;
            snprintf(words->items[i], sizeof *words->items, "%sec", wly_unit_name(power));
            words->count--;
            memmove(words->items + i + 1, words->items + i + 2,
                    (size_t)(words->count - i - 1) * sizeof *words->items);
        }
    }
}

/* The 125 of "wait_125us" or "Wait (125 us)", but not of "hop125_us" or "p99ms". Outside brackets,
 * only the ticks of 10 and 100 are common enough to be taken without a doubt. */
static void find_multiple(const char *name, const char *unit, struct wly_name_hints *hints)
{
    for (const char *at = name + 1; *at; at++) {
        bool stands_apart = (!isalnum((unsigned char)at[-1]) && at[-1] != '.') ||
                            (strncmp(at, "100n", 4) == 0 && !strchr("pP0123456789", at[-1]));
        struct wly_cell number = {0};
        const char *rest = stands_apart && isdigit((unsigned char)*at)
                               ? wly_decimal_read(at, '.', &number.number)
                               : NULL;
        bool is_bracketed = strchr("([", at[-1]);
        double multiple = wly_cell_value(&number);
        if (rest && multiple > 1e-3 && multiple < 1e6 &&
            strncmp(rest + (is_bracketed && *rest == ' '), unit, strlen(unit)) == 0) {
            hints->unit_multiple = multiple;
            hints->may_be_setting =
                !is_bracketed && (hints->unit_power > 3 || (multiple != 10 && multiple != 100));
            return;
        }
    }
}

/* The seconds in the minutes or hours that end a name, or 0. "temp_min" has none. */
static int seconds_in_last_word(const struct wly_name_words *words, enum wly_meaning meaning)
{
    const char *last = words->items[words->count - 1];
    bool is_timed =
        meaning == WLY_MEANS_TOTAL || meaning == WLY_MEANS_DURATION || meaning == WLY_MEANS_TIME;
    if (words->count < 2 || !is_timed) {
        return 0;
    }
    return wly_is_one_of(last, "min mins minutes") ? 60
           : wly_is_one_of(last, "h hr hrs hours") ? 3600
                                                   : 0;
}

/* "send_us", "MsInQueue" and "seconds"; a lone "s1" or "us" is more likely a stage. */
static void find_unit(const char *name, const struct wly_name_words *words,
                      struct wly_name_hints *hints)
{
    for (int i = words->count - 1; i >= 0; i--) {
        const char *word = words->items[i];
        int power = wly_unit_power(word);
        bool is_last = i > 0 && i == words->count - 1 &&
                       !(strlen(word) == 1 && isdigit((unsigned char)name[strlen(name) - 1]));
        bool is_plain = strlen(word) > 2 || wly_is_one_of(word, "ms ns") ||
                        (i > 0 && wly_is_one_of(word, "us ps"));
        if (power != WLY_NO_UNIT && (is_last || is_plain)) {
            hints->unit_power = power;
            find_multiple(name, word, hints);
            return;
        }
    }
    hints->unit_multiple = seconds_in_last_word(words, hints->meaning);
    hints->unit_power = hints->unit_multiple > 0 ? 9 : WLY_NO_UNIT;
}

/* The length of the word at `at`, if it is one of those that are safely told within another. */
static size_t plain_word_bytes(const char *at)
{
    static const char *const words[] = {
        "timestamp", "timeout", "timezone",     "datetime",     "time",        "latency",
        "duration",  "elapsed", "delay",        "total",        "start",       "between",
        "until",     "busy",    "milliseconds", "microseconds", "nanoseconds", "seconds",
        "ticks",     "cycles",  "qpc",          "cpu",          "gpu"};
    for (size_t i = 0; i < WLY_COUNT_OF(words); i++) {
        if (strncasecmp(at, words[i], strlen(words[i])) == 0) {
            return strlen(words[i]);
        }
    }
    return 0;
}

/* Letter case may not show where words end: "mscpubusy" becomes "ms cpu busy". Neither "times" nor
 * "restarted" is parted, as their endings would count as words. Of a long name the end is kept. */
static void part_words(const char *name, char *parted)
{
    name += strlen(name) - WLY_MIN(strlen(name), MAX_NAME_BYTES - 1);
    while (*name) {
        size_t bytes = plain_word_bytes(name);
        const char *next = name + bytes;
        bool has_ending = bytes && isalpha((unsigned char)next[0]) &&
                          (!isalpha((unsigned char)next[1]) || strncasecmp(next, "ed", 2) == 0);
        if (bytes && !has_ending) {
            parted += sprintf(parted, " %.*s ", (int)bytes, name);
        } else {
            bytes = WLY_MAX(bytes, 1U);
            parted = mempcpy(parted, name, bytes);
        }
        name += bytes;
    }
    *parted = '\0';
}

struct wly_name_hints wly_name_hints(const char *name)
{
    struct wly_name_hints hints = {.unit_power = WLY_NO_UNIT};
    struct wly_name_words words;
    char parted[2 * MAX_NAME_BYTES];
    part_words(name, parted);
    wly_words_split(parted, &words);
    if (!words.count) {
        return hints;
    }
    join_prefixes(name, &words);
    if (is_rate(name, &words)) {
        hints.meaning = WLY_MEANS_QUANTITY;
        return hints;
    }
    hints.is_bare = is_bare(&words);
    hints.meaning = meaning_of(name, &words);
    hints.is_qualified = !wly_is_one_of(words.items[0], TOTALS " request response e end http time");
    find_unit(name, &words, &hints);
    if (hints.unit_power == WLY_NO_UNIT && wly_words_have(&words, "tick ticks qpc")) {
        hints.counted = "ticks";
    } else if (hints.unit_power == WLY_NO_UNIT &&
               wly_words_have(&words, "cycle cycles tsc rdtsc")) {
        hints.counted = "cycles";
    }
    hints.is_start = wly_words_have(&words, STARTS);
    hints.is_end = !hints.is_start && wly_words_have(&words, ENDS);
    return hints;
}
