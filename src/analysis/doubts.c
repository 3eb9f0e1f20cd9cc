/* The one table of doubts: everything that could make an answer wrong, with its remedy. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "analysis/explainer.h"
#include "base/units.h"
#include "base/words.h"
#include "format/sockets.h"
#include "stream/source.h"

#define NOTE WHYLATE_SEVERITY_NOTE
#define SERIOUS WHYLATE_SEVERITY_SERIOUS

/* For any input: most have no probes that their user could change. */
#define ROUTINE_DROP \
    "If that is routine, give check --max-dropped, or give --rules that say `as: discard`"

/* In a remedy, @ stands for a stage of the earliest journey with the doubt. */
static const struct sort {
    const char *name;
    enum whylate_severity severity;
    const char *meaning, *remedy;
    bool names_first_stage;
} sorts[WLY_DOUBT_COUNT] = {
    [WLY_DOUBT_LOSSY] = {"lossy", SERIOUS, "records were lost meanwhile, so stages may be missing",
                         "Record with larger rings", false},
    [WLY_DOUBT_SKEWED] =
        {"skewed", SERIOUS,
         "it spans clocks with no known relation, so hops between them may be wrong",
         "Give --clock-error, or --crossings in both directions", false},
    [WLY_DOUBT_REUSED_ID] =
        {"reused_id", SERIOUS,
         "its id began again, for another message or for the same one sent again",
         "Stamp @ with WHYLATE_BEGIN for a new message, and plainly for one that is sent again",
         true},
    [WLY_DOUBT_SHARED_IDS] =
        {"shared_ids", SERIOUS,
         "messages that are under way together have the same id, so their records may be mixed",
         "Make the ids at @ unique, across threads too", true},
    [WLY_DOUBT_OPTIONAL_END] =
        {"optional_end", SERIOUS,
         "it stops where others go on, so what follows is optional or it was lost",
         "Declare the end with WHYLATE_END, or give --to @", false},
    [WLY_DOUBT_OPTIONAL_FIRST] =
        {"optional_first", SERIOUS,
         "it begins where others are under way, so what comes before is optional or missing",
         "Declare the beginning with WHYLATE_BEGIN, or give --from @", true},
    [WLY_DOUBT_TWO_TASKS] =
        {"two_tasks", SERIOUS,
         "it goes on in another thread where many stop, so it may be two messages with one id",
         "Declare each beginning with WHYLATE_BEGIN, or give --to @", false},
    [WLY_DOUBT_MISSING_BRANCH] =
        {"missing_branch", SERIOUS,
         "a thread that has others leaves it early, or never has it, so a branch may hang",
         "If that is routine, declare the end with WHYLATE_END, or give --to @", false},
    [WLY_DOUBT_UNCERTAIN_LINK] = {"uncertain_link", SERIOUS, "an id or a link of it is not certain",
                                  "Give each message an id of its own", false},
    [WLY_DOUBT_PARTIAL] = {"partial", SERIOUS, "another branch was dropped", ROUTINE_DROP, false},
    [WLY_DOUBT_REORDERED] = {"reordered", SERIOUS, "a record came too late to be put in order",
                             "Try a longer --window", false},
    [WLY_DOUBT_CLAMPED] = {"clamped", SERIOUS,
                           "its writer moved a time, so it may have taken longer",
                           "Stamp given times in order", false},
    [WLY_DOUBT_PIPELINED] =
        {"pipelined", SERIOUS,
         "its client may not have waited for each reply, so it may be several "
         "requests, or have another's reply",
         "Record a client that sends one request at a time and not by HTTP/2, or stamp the "
         "server with probes",
         false},
    [WLY_DOUBT_PUSHED] = {"pushed", SERIOUS,
                          "its reply went on after a pause, and the rest may be a push that nobody "
                          "was waiting for",
                          "--to reply times each request up to its first whole write", false},
    [WLY_DOUBT_ARRIVAL_UNKNOWN] = {"arrival_unknown", NOTE,
                                   "the kernel gave no time of arrival, so any wait in the socket "
                                   "is not in its total",
                                   "TCP has such times, and Unix sockets have none", false},
    [WLY_DOUBT_FRAMING_UNKNOWN] =
        {"framing_unknown", NOTE,
         "it is under TLS or in a protocol whose framing whylate does not know, so requests that "
         "arrived together would be this one message",
         "If clients send without waiting for each reply, stamp the server with probes", false},
    [WLY_DOUBT_MAYBE_ABANDONED] =
        {"maybe_abandoned", NOTE,
         "its client left, and either gave up waiting or was due no more of a reply",
         "If such messages are one-way, allow them with `check --max-dropped`", false},
    [WLY_DOUBT_AFTER_END] = {"after_end", NOTE,
                             "stages after its declared end are not in its total",
                             "To count them, declare a later end than @", false},
    [WLY_DOUBT_SEND_RETURNED] =
        {"send_returned", NOTE,
         "its sender stamped once more after the receiver was done, which is not in its total",
         "Declare the end with WHYLATE_END or --to: that stage to count it, or @ not to", false},
    [WLY_DOUBT_FOLDED] = {"folded", NOTE,
                          "it runs through more ids of other messages than are listed, so its last "
                          "hop stands for the rest",
                          "Link only what a message waits for, or give --from and --to", false},
};

struct table {
    struct whylate_explainer *explainer;
    WLY_ARRAY(struct whylate_doubt) rows;
};

__attribute__((format(printf, 2, 3))) static const char *words(struct table *table,
                                                               const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = wly_summary_block(&table->explainer->summary, bytes, 1);
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

/* "1 message", "2 messages" */
static const char *counted(struct table *table, uint64_t count, const char *noun)
{
    return words(table, "%s %s%s", wly_count(count).text, noun, wly_plural(count));
}

static void add(struct table *table, const char *name, enum whylate_severity severity,
                uint64_t count, const char *finding, const char *remedy)
{
    if (count) {
        *WLY_APPEND(&table->rows) = (struct whylate_doubt){name, severity, count, finding, remedy};
    }
}

static void add_sort(struct table *table, enum wly_doubt number)
{
    const struct sort *sort = &sorts[number];
    const struct wly_example *example = &table->explainer->yield.shown.doubts[number];
    if (!example->count) {
        return;
    }
    const char *stage = sort->names_first_stage ? example->first_stage : example->last_stage;
    const char *mark = strchr(sort->remedy, '@');
    const char *remedy = mark ? words(table, "%.*s%s%s", (int)(mark - sort->remedy), sort->remedy,
                                      stage ? stage : "its stage", mark + 1)
                              : sort->remedy;
    uint32_t flags = wly_flags_of_doubts(1U << number);
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *id = whylate_reader_id_text(table->explainer->engine.reader, example->id, buffer);
    const struct whylate_explainer *explainer = table->explainer;
    enum whylate_severity severity =
        number == WLY_DOUBT_SEND_RETURNED &&
                wly_explainer_senders_exceed(explainer, 1, explainer->summary.public.total.max_ns)
            ? SERIOUS
            : sort->severity;
    add(table, sort->name, severity, example->count,
        words(table, "%s %s%s, such as %s: %s", wly_count(example->count).text,
              flags ? "flagged " : "noted",
              flags ? whylate_journey_flag_name((unsigned)__builtin_ctz(flags)) : "", id,
              sort->meaning),
        remedy);
    struct whylate_doubt *own = wly_summary_block(&table->explainer->summary, 1, sizeof *own);
    *own = (struct whylate_doubt){
        sort->name, severity, 1,
        words(table, "%s%s: %s", flags ? "Flagged " : "Note",
              flags ? whylate_journey_flag_name((unsigned)__builtin_ctz(flags)) : "",
              sort->meaning),
        remedy};
    table->explainer->doubt_by_sort[number] = own;
}

static void add_those_of_the_input(struct table *table)
{
    const struct whylate_explainer *explainer = table->explainer;
    const struct whylate_summary *summary = &explainer->summary.public;
    const struct wly_catalog *catalog = wly_reader_catalog(explainer->engine.reader);
    for (size_t i = 0; i < catalog->doubts.count; i++) {
        *WLY_APPEND(&table->rows) = catalog->doubts.items[i];
    }
    add(table, "lost_records", SERIOUS, summary->lost,
        words(table, "%s lost", counted(table, summary->lost, "record")),
        "`whylate info` gives the ring size that would have sufficed");
    add(table, "lost_switches", NOTE, summary->lost_switches,
        words(table, "Some causes are unknown: the kernel dropped %s",
              counted(table, summary->lost_switches, "switch record")),
        "Leave the collector a CPU, or raise its priority");
    add(table, "hidden_quota", NOTE,
        whylate_reader_property(explainer->engine.reader, "quotas_hidden") &&
            summary->cause_count && summary->cause_tail_shares[WHYLATE_CAUSE_UNKNOWN] > 0,
        "Some waits for a CPU are unknown: preempted, or throttled by a quota that cannot be read",
        "Record on Linux 6.6 or later with the cgroup file system mounted, or from the host");
    add(table, "unknown_loss", SERIOUS, explainer->loss_unknown,
        "Records may be missing that cannot be counted", "`whylate info` says where");
    add(table, "dropped", SERIOUS, summary->dropped,
        words(table, "%s dropped, and not timed", counted(table, summary->dropped, "message")),
        ROUTINE_DROP);
    uint64_t overdue = wly_explainer_overdue(explainer, summary->total.max_ns);
    add(table, "incomplete", overdue ? SERIOUS : NOTE, summary->incomplete,
        words(table, "%s incomplete, and not timed; %s",
              counted(table, summary->incomplete, "message"),
              overdue ? words(table, "%s may be later than any that is", wly_count(overdue).text)
                      : "the input's start or end, or a loss, explains that"),
        "--id shows how far one came");
    add(table, "stray_links", SERIOUS, explainer->yield.loose.stray_links,
        words(table, "%s between ids that have no stage, so a message may count as several",
              counted(table, explainer->yield.loose.stray_links, "link")),
        "Check their ids and spaces");
    add(table, "given_up", SERIOUS, summary->evicted,
        words(table, "%s given up while still open", counted(table, summary->evicted, "message")),
        "Record the run, and read its capture");
    add(table, "narrowed", SERIOUS,
        wly_property_of_any_input(explainer->engine.reader, "switched.1") != NULL,
        "Recording was narrowed, so these are not all of the program's messages",
        "See `whylate info`");
    const char *unseen = wly_property_of_any_input(explainer->engine.reader, WLY_SOCKETS_UNSEEN);
    add(table, "unseen_traffic", SERIOUS, unseen != NULL,
        words(table, "Requests or replies are missing: %s", unseen ? unseen : ""),
        "Record with --function, or stamp the server with probes");
}

void wly_list_doubts(struct whylate_explainer *explainer)
{
    struct table table = {.explainer = explainer};
    add_those_of_the_input(&table);
    for (unsigned number = 0; number < WLY_DOUBT_COUNT; number++) {
        explainer->doubt_by_sort[number] = NULL;
        add_sort(&table, number);
    }
    struct whylate_summary *summary = &explainer->summary.public;
    struct whylate_doubt *sorted =
        wly_summary_block(&explainer->summary, table.rows.count, sizeof *sorted);
    for (int severity = WHYLATE_SEVERITY_FATAL; severity >= 0; severity--) {
        for (size_t i = 0; i < table.rows.count; i++) {
            if ((int)table.rows.items[i].severity == severity) {
                sorted[summary->doubt_count++] = table.rows.items[i];
            }
        }
    }
    summary->doubts = sorted;
    free(table.rows.items);
}

const struct whylate_doubt *whylate_journey_doubt(const struct whylate_explainer *explainer,
                                                  const struct whylate_journey *journey,
                                                  size_t index)
{
    for (unsigned number = 0; number < WLY_DOUBT_COUNT; number++) {
        if (journey->doubts >> number & 1 && explainer->doubt_by_sort[number] && index-- == 0) {
            return explainer->doubt_by_sort[number];
        }
    }
    return NULL;
}

bool wly_doubt_has_own_check(const struct whylate_doubt *doubt)
{
    return wly_is_one_of(doubt->name, "lost_records unknown_loss lossy dropped partial incomplete "
                                      "send_returned " WLY_UNLISTED_DROPS);
}

bool wly_explainer_senders_exceed(const struct whylate_explainer *explainer, double fraction,
                                  uint64_t budget_ns)
{
    const struct whylate_histogram *times = explainer->yield.shown.until_send_returned_ns;
    double count = times ? (double)whylate_histogram_count(times) : 0;
    double complete = (double)explainer->summary.public.complete;
    double allowed = floor((1 - fraction) * complete + 1e-6);
    if (count <= allowed) {
        return false;
    }
    /* A sender that is often last is so by a hair in the slowest message too. */
    uint64_t hair_ns = count * WLY_USUAL_PART >= complete ? budget_ns / 100 : 0;
    uint64_t measured_ns = whylate_histogram_quantile(times, 1 - allowed / count);
    return measured_ns > budget_ns && measured_ns - budget_ns > hair_ns;
}

/* A program may have run on long after its last record. Its own times cannot tell, unless they are
 * the host's. */
static uint64_t end_ns(const struct whylate_explainer *explainer)
{
    const struct wly_yield *yield = &explainer->yield;
    const char *text =
        whylate_reader_property(explainer->engine.reader, "wall_clock_monotonic_last_ns");
    uint64_t alive_ns = yield->last_switch_ns;
    if (!alive_ns && text) {
        wly_parse_u64(text, &alive_ns);
    }
    uint64_t last_ns = yield->ends_backdated ? yield->last_ns : WLY_MAX(yield->last_ns, alive_ns);
    return WLY_MIN(last_ns, wly_reader_detached_ns(explainer->engine.reader));
}

uint64_t wly_explainer_overdue(const struct whylate_explainer *explainer, uint64_t budget_ns)
{
    const struct wly_tally *tally = &explainer->yield.shown;
    uint64_t last_ns = end_ns(explainer);
    uint64_t longest_ns = WLY_MAX(budget_ns, explainer->summary.public.total.max_ns);
    uint64_t count = 0;
    for (size_t i = 0; i < tally->unfinished.count; i++) {
        uint64_t until_ns = WLY_MIN(last_ns, tally->unfinished.items[i].detached_ns);
        count += until_ns - WLY_MIN(until_ns, tally->unfinished.items[i].start_ns) > budget_ns;
    }
    for (size_t i = 0; i < tally->unexplained_ns.count; i++) {
        uint64_t seen_ns = tally->unexplained_ns.items[i];
        count += seen_ns - WLY_MIN(seen_ns, explainer->first_ns) > longest_ns;
    }
    return count;
}
