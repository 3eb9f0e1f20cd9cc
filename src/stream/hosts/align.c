/* Choosing each input's correction, and saying what it rests on. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/units.h"
#include "stream/hosts/hosts.h"

#define YEAR_2001_NS 978307200000000000U
#define CROSSINGS_SHOWN 6

enum evidence {
    STATED = 1 << 0, /* crossings from the flag, places or names */
    GUESSED = 1 << 1
};

struct alignment {
    struct whylate_reader *reader;
    struct wly_routes routes;
    struct wly_crossings crossings;
    bool has_clock_error;
    uint64_t clock_error_ns;
    WLY_ARRAY(struct wly_limit) limits;
};

/* One input's clock against that of a neighbour which is placed already. */
struct placement {
    struct wly_source *source;
    const struct wly_source *neighbour;
    struct wly_correction correction;
    const char *basis;
    enum wly_fit fit;
    unsigned evidence;
    bool is_corrected; /* by messages */
    bool is_doubted;   /* messages speak against it, and are overruled */
};

static bool number_property(const struct wly_source *source, const char *key, uint64_t *value)
{
    const char *text = wly_source_property(source, key);
    return text && wly_parse_u64(text, value);
}

/* From the input's clock to the wall clock, or the other way. */
static bool wall_line(const struct alignment *alignment, const struct wly_source *source,
                      bool inverse, struct wly_line *line)
{
    uint64_t first[2];
    uint64_t last[2];
    *line = (struct wly_line){0};
    if (!number_property(source, "wall_clock_monotonic_ns", &first[0]) ||
        !number_property(source, "wall_clock_realtime_ns", &first[1]) ||
        alignment->routes.inputs[source->number].span_ns[0] > YEAR_2001_NS) {
        return alignment->routes.inputs[source->number].span_ns[0] > YEAR_2001_NS;
    }
    if (!number_property(source, "wall_clock_monotonic_last_ns", &last[0]) ||
        !number_property(source, "wall_clock_realtime_last_ns", &last[1]) ||
        last[0] < first[0] + WLY_NS_PER_SECOND) {
        memcpy(last, first, sizeof last);
    }
    *line = wly_line_through(first[inverse], first[!inverse], last[inverse], last[!inverse]);
    if (fabs(line->drift) > WLY_MAX_DRIFT) {
        line->drift = 0; /* the wall clock was set meanwhile */
    }
    return true;
}

static bool share_a_clock(const struct alignment *alignment, const struct wly_source *a,
                          const struct wly_source *b)
{
    const char *a_boot = wly_source_property(a, "boot_id");
    const char *b_boot = wly_source_property(b, "boot_id");
    if (a_boot && *a_boot && b_boot && *b_boot) {
        return strcmp(a_boot, b_boot) == 0;
    }
    const struct wly_input_times *a_times = &alignment->routes.inputs[a->number];
    const struct wly_input_times *b_times = &alignment->routes.inputs[b->number];
    return a->format == b->format && *a_times->host && a_times->host == b_times->host &&
           a_times->span_ns[0] > YEAR_2001_NS && b_times->span_ns[0] > YEAR_2001_NS;
}

/* What the inputs themselves say. */
static void place_by_clocks(const struct alignment *alignment, struct placement *placement)
{
    const struct wly_source *neighbour = placement->neighbour;
    const uint64_t *span_ns = alignment->routes.inputs[placement->source->number].span_ns;
    placement->correction = neighbour->correction;
    if (share_a_clock(alignment, placement->source, neighbour)) {
        placement->basis = "the same clock";
        return;
    }
    struct wly_line to_wall;
    struct wly_line from_wall;
    placement->basis = "its times as they are";
    if (wall_line(alignment, placement->source, false, &to_wall) &&
        wall_line(alignment, neighbour, true, &from_wall)) {
        __int128 ends[2];
        for (int i = 0; i < 2; i++) {
            ends[i] = wly_line_at(&neighbour->correction.line,
                                  wly_line_at(&from_wall, wly_line_at(&to_wall, span_ns[i])));
        }
        placement->correction.line = wly_line_through(span_ns[0], ends[0], span_ns[1], ends[1]);
        placement->basis = "the wall clocks";
    }
    placement->correction.is_skewed |= !alignment->has_clock_error;
    placement->correction.uncertainty_ns += alignment->clock_error_ns;
}

static bool concerns(const struct wly_crossing *crossing, const struct placement *placement,
                     unsigned evidence)
{
    const uint32_t *inputs = crossing->route->inputs;
    uint32_t a = placement->source->number;
    uint32_t b = placement->neighbour->number;
    return inputs[0] == WLY_MIN(a, b) && inputs[1] == WLY_MAX(a, b) &&
           (evidence & (crossing->is_guess ? GUESSED : STATED));
}

static void gather_limits(struct alignment *alignment, const struct placement *placement,
                          unsigned evidence)
{
    /* Times that were rounded may be out of order by a tick. */
    uint64_t slack_ns = WLY_MAX(alignment->routes.inputs[placement->source->number].tick_ns,
                                alignment->routes.inputs[placement->neighbour->number].tick_ns);
    alignment->limits.count = 0;
    for (size_t i = 0; i < alignment->crossings.all.count; i++) {
        const struct wly_crossing *crossing = &alignment->crossings.all.items[i];
        const struct wly_route *route = crossing->route;
        bool sends = route->inputs[crossing->side] == placement->source->number;
        for (size_t message = 0;
             concerns(crossing, placement, evidence) && message < route->message_count; message++) {
            uint64_t sent_ns = wly_route_time(route, message, crossing->side, crossing->from);
            uint64_t received_ns = wly_route_time(route, message, !crossing->side, crossing->to);
            uint64_t own_ns = sends ? sent_ns : received_ns;
            __int128 other_ns =
                wly_line_at(&placement->neighbour->correction.line, sends ? received_ns : sent_ns);
            other_ns += sends ? (__int128)slack_ns : -(__int128)slack_ns;
            *WLY_APPEND(&alignment->limits) = (struct wly_limit){other_ns - own_ns, own_ns, sends};
        }
    }
}

/* The furthest that any line in the band is from `line`, which is at one end of the span. */
static uint64_t distance(const struct wly_line *line, const struct wly_band *band,
                         const uint64_t span_ns[2])
{
    __int128 most = 0;
    for (int end = 0; end < 2; end++) {
        __int128 offset_ns = wly_line_at(line, span_ns[end]) - span_ns[end];
        most =
            WLY_MAX(most, WLY_MAX(band->most_ns[end] - offset_ns, offset_ns - band->least_ns[end]));
    }
    return (uint64_t)most + 1;
}

static void place_in_band(const struct alignment *alignment, struct placement *placement,
                          const struct wly_band *band)
{
    const uint64_t *span_ns = alignment->routes.inputs[placement->source->number].span_ns;
    struct wly_correction *correction = &placement->correction;
    double breaches =
        wly_line_breaches(&correction->line, alignment->limits.items, alignment->limits.count);
    if (share_a_clock(alignment, placement->source, placement->neighbour)) {
        /* One host's programs may stamp with another clock, but it takes more than a guess to say
         * so. */
        placement->is_doubted =
            breaches > 0.25 && (placement->evidence & GUESSED) && !band->must_drift;
        if ((breaches <= 0.25 && !band->must_drift) || placement->is_doubted) {
            return;
        }
    }
    /* Clocks that agree with every message are likely better than the middle of the band. */
    placement->is_corrected = breaches > 0;
    if (placement->is_corrected) {
        __int128 ends[2];
        for (int i = 0; i < 2; i++) {
            ends[i] = span_ns[i] + (band->least_ns[i] + band->most_ns[i]) / 2;
        }
        correction->line = wly_line_through(span_ns[0], ends[0], span_ns[1], ends[1]);
    }
    uint64_t uncertainty_ns = placement->neighbour->correction.uncertainty_ns +
                              distance(&correction->line, band, span_ns);
    if (placement->is_corrected || !alignment->has_clock_error ||
        uncertainty_ns < correction->uncertainty_ns) {
        correction->uncertainty_ns = uncertainty_ns;
        correction->is_skewed = placement->neighbour->correction.is_skewed;
        placement->basis = NULL;
    }
}

static struct placement place(struct alignment *alignment, struct wly_source *source,
                              const struct wly_source *neighbour)
{
    static const unsigned attempts[] = {STATED, STATED | GUESSED, GUESSED};
    struct placement placement = {.source = source, .neighbour = neighbour};
    place_by_clocks(alignment, &placement);
    for (size_t i = 0; i < WLY_COUNT_OF(attempts); i++) {
        struct wly_band band;
        gather_limits(alignment, &placement, attempts[i]);
        enum wly_fit fit = wly_line_fit(alignment->limits.items, alignment->limits.count,
                                        alignment->routes.inputs[source->number].span_ns, &band);
        placement.fit = WLY_MAX(placement.fit, fit);
        if (fit == WLY_FIT_BOUNDED) {
            placement.evidence = attempts[i];
            place_in_band(alignment, &placement, &band);
            break;
        }
    }
    return placement;
}

/* As the flag would give them. */
static void spell_crossings(const struct alignment *alignment, const struct placement *placement,
                            char *text, size_t capacity)
{
    struct wly_names shown = {0};
    *text = '\0';
    for (size_t i = 0; i < alignment->crossings.all.count && shown.texts.count < CROSSINGS_SHOWN;
         i++) {
        const struct wly_crossing *crossing = &alignment->crossings.all.items[i];
        char pair[256];
        snprintf(pair, sizeof pair, "%s=%s",
                 crossing->route->stages[crossing->side][crossing->from].name,
                 crossing->route->stages[!crossing->side][crossing->to].name);
        if (concerns(crossing, placement, placement->evidence) &&
            wly_names_find(&shown, pair) == WLY_NO_NAME) {
            wly_names_add(&shown, pair);
            size_t used = strlen(text);
            snprintf(text + used, capacity - used, "%s%s", used ? "," : "", pair);
        }
    }
    wly_names_free(&shown);
}

static void report(const struct alignment *alignment, const struct placement *placement)
{
    struct wly_source *source = placement->source;
    const struct wly_correction *correction = &placement->correction;
    const char *other = placement->neighbour->path;
    uint64_t start_ns = alignment->routes.inputs[source->number].span_ns[0];
    char crossings[512];
    spell_crossings(alignment, placement, crossings, sizeof crossings);
    wly_source_set(source, "clock_basis", "%s%s",
                   placement->basis ? placement->basis : "messages both ways: ",
                   placement->basis ? "" : crossings);
    wly_source_set(source, "clock_offset_ns", "%" PRId64,
                   (int64_t)(start_ns - wly_line_at(&correction->line, start_ns)));
    wly_source_set(source, "clock_drift_ppb", "%.0f", 0.0 - round(correction->line.drift * 1e9));
    if (!correction->is_skewed) {
        wly_source_set(source, "clock_uncertainty_ns", "%" PRIu64, correction->uncertainty_ns);
    }
    if (placement->is_doubted) {
        wly_source_warn(
            source,
            "it has the same clock as %s, but its messages would fit a round trip on another; "
            "if so, give --crossings %s",
            other, crossings);
    } else if (!placement->basis && (placement->evidence & GUESSED)) {
        wly_source_warn(
            source,
            "its clock is set by round trips that only the timing suggests; confirm them "
            "with --crossings %s, or give the right ones",
            crossings);
    } else if (correction->is_skewed && !placement->neighbour->correction.is_skewed) {
        wly_source_warn(
            source,
            "nothing bounds its clock against that of %s, so whylate goes by %s and flags "
            "journeys between them as skewed. %s Give the stages with --crossings "
            "SEND=RECEIVE,..., "
            "or how well the clocks agree with --clock-error DURATION (0 for one clock)",
            other, placement->basis,
            placement->fit == WLY_FIT_CONTRADICTED
                ? "No steady clock fits its messages: one was set or wandered, or the stages' "
                  "names mislead."
                : "No messages are known to cross both ways.");
    }
}

static bool is_better(const struct placement *a, const struct placement *b)
{
    if (!b->source || a->correction.is_skewed != b->correction.is_skewed) {
        return !b->source || b->correction.is_skewed;
    }
    if (a->correction.is_skewed && a->fit != b->fit) {
        return a->fit > b->fit;
    }
    return a->correction.uncertainty_ns < b->correction.uncertainty_ns;
}

/* Outwards from the first input, always by the surest step, as in a shortest-path search. */
static void place_all(struct alignment *alignment)
{
    struct whylate_reader *reader = alignment->reader;
    struct placement *best = wly_allocate(reader->source_count, sizeof *best);
    bool *is_placed = wly_allocate(reader->source_count, sizeof *is_placed);
    const struct wly_source *newest = NULL;
    for (size_t i = reader->source_count; i-- > 0;) {
        is_placed[i] = !alignment->routes.inputs[i].has_records;
        newest = is_placed[i] ? newest : &reader->sources[i];
    }
    while (newest) {
        is_placed[newest->number] = true;
        const struct placement *next = NULL;
        for (size_t i = 0; i < reader->source_count; i++) {
            if (!is_placed[i]) {
                struct placement placement = place(alignment, &reader->sources[i], newest);
                best[i] = is_better(&placement, &best[i]) ? placement : best[i];
                next = !next || is_better(&best[i], next) ? &best[i] : next;
            }
        }
        if (next) {
            next->source->correction = next->correction;
            report(alignment, next);
        }
        newest = next ? next->source : NULL;
    }
    free(best);
    free(is_placed);
}

/* No time may become negative. */
static void finish(const struct alignment *alignment)
{
    struct whylate_reader *reader = alignment->reader;
    __int128 earliest_ns = 0;
    for (size_t i = 0; i < reader->source_count; i++) {
        earliest_ns = WLY_MIN(earliest_ns, wly_line_at(&reader->sources[i].correction.line,
                                                       alignment->routes.inputs[i].span_ns[0]));
    }
    for (size_t i = 0; i < reader->source_count; i++) {
        reader->sources[i].correction.line.offset_ns -= earliest_ns;
    }
    if (earliest_ns) {
        wly_source_set(reader->sources, "ns_added_to_times", "%" PRIu64, (uint64_t)-earliest_ns);
    }
    for (size_t i = 0; i < reader->catalog.streams.count; i++) {
        struct whylate_stream_info *stream = &reader->catalog.streams.items[i]->info;
        stream->uncertainty_ns += reader->sources[stream->input].correction.uncertainty_ns;
    }
}

/* Two tables with columns "send" and "recv" may be two runs, or the two ends of one. */
static void warn_of_shared_stages(const struct alignment *alignment)
{
    for (size_t i = 0; i < alignment->routes.routes.count; i++) {
        const struct wly_route *route = &alignment->routes.routes.items[i];
        struct wly_source *sources = alignment->reader->sources;
        const char *name = wly_route_shared_stage(route);
        if (name && strcmp(sources[route->inputs[1]].format->name, "table") == 0) {
            wly_source_warn(&sources[route->inputs[1]],
                            "it has the same ids at \"%s\" as %s, which is taken as one stage; if "
                            "they are two places on a message's way, give --stages-by-file",
                            name, sources[route->inputs[0]].path);
            return;
        }
    }
}

/* Shell patterns that overlap easily name an input twice, and its records would join each other. */
static int check_distinct(const struct whylate_reader *reader, struct whylate_error *error)
{
    struct wly_map seen = {0};
    int result = 0;
    for (size_t i = 0; i < reader->source_count && result == 0; i++) {
        const char *path = reader->sources[i].path;
        struct stat status;
        if (stat(path, &status) != 0) {
            continue;
        }
        const char *earlier = wly_map_get_pointer(&seen, status.st_ino, status.st_dev);
        if (earlier) {
            result = wly_fail(error, "%s: it is the same input as %s; give it once", path, earlier);
        }
        wly_map_put(&seen, status.st_ino, status.st_dev, (uintptr_t)path);
    }
    wly_map_free(&seen);
    return result;
}

int wly_align_inputs(struct whylate_reader *reader, struct whylate_error *error)
{
    if (check_distinct(reader, error) < 0) {
        return -1;
    }
    struct alignment alignment = {.reader = reader};
    const char *clock_error = wly_source_setting(reader->sources, "clock-error");
    alignment.has_clock_error = clock_error != NULL;
    if (clock_error && !wly_parse_duration(clock_error, &alignment.clock_error_ns)) {
        return wly_fail(error, "--clock-error cannot be \"%s\"; give a duration such as 50us, or 0",
                        clock_error);
    }
    const char *given = wly_source_setting(reader->sources, "crossings");
    int status = wly_routes_find(reader, &alignment.routes, error);
    /* A user who says that there is one clock is not second-guessed. */
    if (status == 0 && (given || !clock_error || alignment.clock_error_ns)) {
        status = wly_crossings_find(&alignment.routes, given, &alignment.crossings, error);
    }
    if (status == 0) {
        warn_of_shared_stages(&alignment);
        place_all(&alignment);
        finish(&alignment);
    }
    wly_routes_free(&alignment.routes);
    free(alignment.crossings.all.items);
    free(alignment.limits.items);
    return status;
}
