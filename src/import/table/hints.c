#include "import/table/hints.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "import/table/cell.h"

#define MAX_NAME_BYTES 256U

#define THREADS "thread tid role stream ring worker process host"
#define SEQUENCES "id uid uuid seq seqno seqnum sequence sn"
#define MESSAGES \
    "message msg packet pkt request req trace frame sample job item order txn task slot"
#define STAGES "stage event probe tracepoint checkpoint point step phase hop span operation"
#define STARTS "start started begin enter"
#define ARRIVALS "sent submitted arrived arrival" /* instants beside a unit, unlike "rows_sent" */
#define ENDS "end ended stop exit finish finished completed"
#define TOTALS "latency lat duration dur elapsed took rt rtt owd"
#define WHOLES "total request req response resp http taken"
#define ROUNDS "wall overall real frame step iteration iter epoch batch tick loop"
#define PHASES                                                                               \
    "queue queuing queueing wait waiting service processing handling compute execution "     \
    "exec "                                                                                  \
    "pre post preprocess postprocess preprocessing postprocessing inference prefill decode " \
    "setup planning parse dns connect tls transfer"
#define ASIDES "age length jitter limit threshold tpot itl"

/* The first row that has the name's last word, or any of its words, gives the meaning. */
static const struct {
    enum wly_meaning meaning;
    const char *last, *any;
} vocabulary[] = {
    {WLY_MEANS_ID, SEQUENCES " key no num number index", ""},
    {WLY_MEANS_STAGE, "stage name label op type", ""},
    {WLY_MEANS_AMOUNT, "bytes size length len count tokens rate cpu pid port status code",
     "deadline due expires timeout budget ttl slo uptime per max mean avg average median stddev "
     "percentile"},
    {WLY_MEANS_INSTANT, "", "timestamp ts stamp datetime at utc " STARTS " " ENDS},
    {WLY_MEANS_DURATION, "", TOTALS " delay wait"},
    {WLY_MEANS_TIME, "", "time t"},
};

static bool ends_with(const char *word, const char *end)
{
    size_t length = strlen(word);
    return length >= strlen(end) && strcasecmp(word + length - strlen(end), end) == 0;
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

/* Whether all words, but for a unit, are in the list. */
static bool has_only(const struct wly_name_words *words, const char *list)
{
    for (int i = 0; i < words->count; i++) {
        if (wly_unit_power(words->items[i]) == WLY_NO_UNIT &&
            !wly_is_one_of(words->items[i], list)) {
            return false;
        }
    }
    return wly_words_have(words, list);
}

static enum wly_meaning plain_meaning(const char *name, const struct wly_name_words *words)
{
    /* "response" and "total" need a "time" or a unit to be a duration. */
    bool is_whole = wly_words_have(words, WHOLES) && words->count > 1 &&
                    (wly_words_have(words, "time") ||
                     wly_unit_power(words->items[words->count - 1]) != WLY_NO_UNIT);
    if (strcasestr(name, "e2e") || strcasestr(name, "end_to_end") ||
        (has_only(words, TOTALS " " WHOLES " time in") &&
         (is_whole || wly_words_have(words, TOTALS)))) {
        return WLY_MEANS_DURATION;
    }
    bool is_short = words->count == 1 ||
                    (words->count == 2 &&
                     wly_is_one_of(words->items[1], SEQUENCES " no num number index name type"));
    const char *first = is_short ? words->items[0] : "";
    return wly_is_one_of(first, THREADS)                                       ? WLY_MEANS_THREAD
           : wly_is_one_of(first, STAGES) && !wly_words_have(words, SEQUENCES) ? WLY_MEANS_STAGE
           : wly_is_one_of(first, MESSAGES " " SEQUENCES) && !wly_words_have(words, "name type")
               ? WLY_MEANS_ID
               : WLY_MEANS_NOTHING;
}

static enum wly_meaning look_up(const struct wly_name_words *words)
{
    for (int i = 0; i < WLY_MAX(words->count - 1, 1); i++) {
        if (wly_is_one_of(words->items[i], "min")) { /* at the end it is a unit */
            return WLY_MEANS_AMOUNT;
        }
    }
    for (size_t i = 0; i < WLY_COUNT_OF(vocabulary); i++) {
        if (wly_is_one_of(words->items[words->count - 1], vocabulary[i].last) ||
            wly_words_have(words, vocabulary[i].any)) {
            return vocabulary[i].meaning;
        }
    }
    return WLY_MEANS_NOTHING;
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
static int seconds_in_last_word(const char *name, const struct wly_name_words *words,
                                enum wly_meaning meaning)
{
    const char *last = words->items[words->count - 1];
    bool is_unit = meaning >= WLY_MEANS_INSTANT ||
                   (meaning == WLY_MEANS_NOTHING && (strlen(last) > 3 || ends_with(name, "(min)")));
    if (words->count < 2 || !is_unit) {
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
    hints->unit_multiple = seconds_in_last_word(name, words, hints->meaning);
    hints->unit_power = hints->unit_multiple > 0 ? 9 : WLY_NO_UNIT;
}

/* The length of the word at `at`, if it is one of those that are safely told within another. */
static size_t glued_word_bytes(const char *at)
{
    const char *word = "timestamp timeout timezone datetime uptime time latency duration elapsed "
                       "start milliseconds microseconds nanoseconds seconds ticks cycles qpc ";
    for (size_t bytes; (bytes = strcspn(word, " ")); word += bytes + 1) {
        if (strncasecmp(at, word, bytes) == 0) {
            return bytes;
        }
    }
    return 0;
}

/* Letter case may not show where words end: "msuntilstart" becomes "ms until start", and "msgid"
 * "msg id". Neither "times" nor "restarted" is parted, as their endings would count as words. Of a
 * long name the end is kept. */
static void part_words(const char *name, char *parted)
{
    name += strlen(name) - WLY_MIN(strlen(name), MAX_NAME_BYTES - 1);
    size_t letters = 0;
    while (isalpha((unsigned char)name[letters])) {
        letters++;
    }
    if (letters > 6 && strncasecmp(name, "ms", 2) == 0 && !strchr("gGeE", name[2])) {
        parted = stpcpy(parted, "ms ");
        name += 2;
        letters -= 2;
    }
    snprintf(parted, MAX_NAME_BYTES, "%.*s", (int)WLY_MAX(letters, 2U) - 2, name);
    const char *id = wly_is_one_of(parted, MESSAGES) ? name + letters - 2 : NULL;
    while (*name) {
        size_t bytes = name == id && ends_with(name, "id") ? 2 : glued_word_bytes(name);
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

/* "p99_ms" or "LatencyP50", but not "hop50_ms". */
static bool names_percentile(const char *name)
{
    for (const char *at = name; (at = strpbrk(at, "pP")); at++) {
        if ((at == name || *at == 'P' || !isalpha((unsigned char)at[-1])) && at[1] >= '5' &&
            at[1] <= '9' && isdigit((unsigned char)at[2])) {
            return true;
        }
    }
    return false;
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
        hints.meaning = WLY_MEANS_AMOUNT;
        return hints;
    }
    hints.meaning = plain_meaning(name, &words);
    hints.is_plain = hints.meaning != WLY_MEANS_NOTHING;
    hints.meaning = hints.is_plain ? hints.meaning : look_up(&words);
    hints.is_start = !hints.is_plain && wly_words_have(&words, STARTS);
    hints.is_end = !hints.is_plain && !hints.is_start && wly_words_have(&words, ENDS);
    hints.is_whole =
        has_only(&words, ROUNDS " time clock duration") && wly_words_have(&words, ROUNDS);
    /* "queue_out_us" and "gpu_done_us" are instants, unlike "time_in_queue". */
    bool is_edge =
        wly_words_have(&words, "in out done ready") && !wly_is_one_of(words.items[0], "time ms");
    hints.is_phase = !is_edge && wly_words_have(&words, PHASES);
    hints.is_resource = !is_edge && wly_words_have(&words, "cpu gpu thread");
    hints.is_aside = wly_words_have(&words, ASIDES) || names_percentile(name);
    find_unit(name, &words, &hints);
    if (hints.unit_power != WLY_NO_UNIT && has_only(&words, ARRIVALS)) {
        hints.meaning = WLY_MEANS_INSTANT;
    }
    if (hints.unit_power == WLY_NO_UNIT) {
        hints.counted = wly_words_have(&words, "tick ticks qpc")           ? "ticks"
                        : wly_words_have(&words, "cycle cycles tsc rdtsc") ? "cycles"
                                                                           : NULL;
    }
    return hints;
}
