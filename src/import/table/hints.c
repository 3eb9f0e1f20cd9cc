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
    {LAST, WLY_MEANS_STAGE, "stage"},
    {LAST, WLY_MEANS_KEY, KEYS " " SEQUENCES},
    {LAST, WLY_MEANS_NAME, "name label action op type state marker tag location where what"},
    {LAST, WLY_MEANS_QUANTITY,
     "length len size bytes bits count cpu core port pid tid priority prio version status code "
     "flags rate bps kbps mbps hz khz mhz db dbm snr depth retries tokens"},
    {ANYWHERE, WLY_MEANS_QUANTITY, "deadline due expiry expires timeout budget period per"},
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

/* In "request_id", "event_name" and "response_time" it takes two words to say it. */
static enum wly_meaning meaning_of(const char *name, const struct wly_name_words *words)
{
    if (ends_with(name, "/s") || ends_with(name, "/s)") || ends_with(name, "/s]") ||
        ends_with(name, "/sec")) {
        return WLY_MEANS_QUANTITY;
    }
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

/* The 100 of "duration_100ns" or "Wait (100 ns)", but not of "hop100_ns" or "p100ms"; or 0. */
static int multiple_before(const char *name, const char *unit)
{
    for (const char *at = name; (at = strstr(at, "10")); at++) {
        size_t digits = 1 + strspn(at + 1, "0");
        bool is_bracketed = at > name && strchr("([", at[-1]);
        const char *rest = at + digits + (is_bracketed && at[digits] == ' ');
        bool stands_apart = at > name && (!isalnum((unsigned char)at[-1]) ||
                                          (strncmp(at, "100n", 4) == 0 && !strchr("pP", at[-1])));
        if (stands_apart && digits <= 3 && strncmp(rest, unit, strlen(unit)) == 0) {
            return digits == 2 ? 10 : 100;
        }
    }
    return 0;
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
            hints->unit_multiple = power < 9 ? multiple_before(name, word) : 0;
            return;
        }
    }
    hints->unit_multiple = seconds_in_last_word(words, hints->meaning);
    hints->unit_power = hints->unit_multiple ? 9 : WLY_NO_UNIT;
}

struct wly_name_hints wly_name_hints(const char *name)
{
    struct wly_name_hints hints = {.unit_power = WLY_NO_UNIT};
    struct wly_name_words words;
    wly_words_split(name, &words);
    if (!words.count) {
        return hints;
    }
    join_prefixes(name, &words);
    hints.meaning = meaning_of(name, &words);
    hints.is_qualified = !wly_is_one_of(words.items[0], TOTALS " request response e end");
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
