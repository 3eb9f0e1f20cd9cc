#include "import/table/hints.h"

#include <ctype.h>
#include <string.h>

#include "import/table/cell.h"

#define TIME_WORDS "time timestamp ts t stamp tstamp datetime epoch at clock when utc walltime"
#define DURATION_WORDS                                                                             \
    "latency lat duration dur delay rtt owd diff delta jitter total took timeout interval period " \
    "budget offset gap slack"
#define QUANTITY_WORDS                                                                           \
    "length len size bytes bits count cpu core port pid tid priority prio version status flags " \
    "rate bps kbps mbps hz khz mhz db dbm snr depth retries"
#define MESSAGE_WORDS                                                                       \
    "message msg packet pkt request req trace frame sample job item order transaction txn " \
    "correlation task slot"
#define SEQUENCE_WORDS "seq seqno seqnum sequence sn"
#define NUMBER_WORDS "id uid uuid guid key no nr num number index idx"
#define WRITER_WORDS "thread process cpu core host user worker node stream stage event ue client"

static bool ends_with(const char *word, const char *end)
{
    size_t length = strlen(word);
    return length >= strlen(end) && strcasecmp(word + length - strlen(end), end) == 0;
}

static int rank_as_id(const struct wly_name_words *words)
{
    const char *first = words->items[0];
    const char *last = words->items[words->count - 1];
    bool is_number = wly_is_one_of(last, NUMBER_WORDS " " SEQUENCE_WORDS);
    if (words->count == 1) {
        if (wly_is_one_of(last, "id msgid messageid packetid pktid requestid reqid traceid")) {
            return 5;
        }
        if (wly_is_one_of(last, SEQUENCE_WORDS " uid uuid")) {
            return 4;
        }
        return wly_is_one_of(last, MESSAGE_WORDS) ? 3 : is_number;
    }
    if (!is_number || wly_words_have(words, WRITER_WORDS " parent child")) {
        return 0;
    }
    return words->count == 2 && wly_is_one_of(first, MESSAGE_WORDS " " SEQUENCE_WORDS) ? 4 : 2;
}

static int rank_as_stage(const struct wly_name_words *words)
{
    const char *last = words->items[words->count - 1];
    if (wly_is_one_of(words->items[0], "stage event probe tracepoint checkpoint point step phase "
                                       "hop span activity operation")) {
        if (words->count == 1) {
            return 3;
        }
        return wly_is_one_of(last, "name label") ? 4 : 2 * wly_is_one_of(last, "type id code");
    }
    return wly_is_one_of(last, "name label action op type state marker tag location where what "
                               "eventname stagename");
}

struct wly_name_hints wly_name_hints(const char *name)
{
    struct wly_name_hints hints = {.unit_power = WLY_NO_UNIT};
    struct wly_name_words words;
    wly_words_split(name, &words);
    if (!words.count) {
        return hints;
    }
    const char *last = words.items[words.count - 1];
    /* A lone "s1" or "us" is more likely a stage than a unit. */
    for (int i = words.count - 1; i >= 0 && hints.unit_power == WLY_NO_UNIT; i--) {
        bool could_be_unit = i > 0 ? i == words.count - 1 || wly_words_have(&words, TIME_WORDS)
                                   : strlen(words.items[0]) > 2 || strcasecmp(name, "ns") == 0;
        hints.unit_power = could_be_unit ? wly_unit_power(words.items[i]) : WLY_NO_UNIT;
    }
    if (hints.unit_power == 9 && isdigit((unsigned char)name[strlen(name) - 1])) {
        hints.unit_power = WLY_NO_UNIT;
    }
    hints.is_time = wly_words_have(&words, TIME_WORDS) || ends_with(last, "timestamp") ||
                    ends_with(last, "time");
    hints.is_duration = wly_words_have(&words, DURATION_WORDS);
    hints.is_quantity = wly_is_one_of(last, QUANTITY_WORDS) || strstr(name, "/s");
    hints.is_plan = wly_words_have(&words, "deadline due expiry expires");
    hints.is_start = wly_words_have(&words, "start begin enter started starttime");
    hints.is_end = wly_words_have(&words, "end stop exit finish finished ended endtime");
    hints.id_rank = rank_as_id(&words);
    hints.stage_rank = rank_as_stage(&words);
    if (wly_is_one_of(words.items[0], "stream thread role tid ring worker process host")) {
        hints.stream_rank = words.count > 2 || hints.is_time                ? 0
                            : wly_is_one_of(words.items[0], "process host") ? 1
                                                                            : 2;
    }
    return hints;
}
