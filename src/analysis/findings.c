/* Looks for fields whose values differ between slow journeys and the rest.
 *
 * A number is compared by ranks (Mann-Whitney), a label by its two shares. Slow journeys that
 * overlap in time, or queued behind another, are not independent, and are left out. Since many
 * fields are tried, and people act on what they are told, only a large difference that chance can
 * hardly give is reported.
 */
#include <math.h>
#include <stdio.h>

#include "analysis/findings.h"
#include "analysis/tally.h"
#include "base/words.h"

#define NEIGHBOURS 32U
#define LEAST_SLOW_JOURNEYS 8U
#define CHANCE_ALLOWED 1e-3  /* of any false finding in a summary */
#define LEAST_SEPARATION 0.3 /* between shares, or of the rank statistic from one half */
#define LARGEST_EXACT_LABEL 1e15

/* A field is a time of its journey if it is this near to it, in this share of the journeys. */
#define NEAR_PART 0.1
#define NEAR_SHARE 0.75

struct observation {
    double value; /* for a label, its number in the findings' texts */
    bool is_slow;
    double rank; /* among its neighbours, from -0.5 for the quickest to 0.5 */
    const struct whylate_journey *journey;
    const struct whylate_record *record;
};

struct feature {
    const char *event, *field, *unit;
    bool is_label, is_among_neighbours;
    const struct whylate_journey *last_journey;
    WLY_ARRAY(struct observation) observations;
};

struct study {
    struct wly_findings *findings;
    bool has_neighbours;
    double rank;
    const struct wly_vocabulary *vocabulary;
    WLY_ARRAY(struct feature) features;
    struct wly_map feature_by_names, slow_kinds;
    const struct whylate_journey *journey;
    const struct whylate_record *record;
    bool is_slow;
};

static void observe(struct study *study, const char *event, const struct whylate_field *field,
                    bool is_label, double value)
{
    uint64_t found =
        wly_map_get(&study->feature_by_names, (uintptr_t)event, (uintptr_t)field->name);
    if (!found) {
        *WLY_APPEND(&study->features) =
            (struct feature){.event = event,
                             .field = field->name,
                             .unit = field->unit,
                             .is_label = is_label,
                             .is_among_neighbours = study->has_neighbours};
        found = study->features.count;
        wly_map_put(&study->feature_by_names, (uintptr_t)event, (uintptr_t)field->name, found);
    }
    struct feature *feature = &study->features.items[found - 1];
    if (feature->last_journey != study->journey && feature->is_label == is_label &&
        isfinite(value)) {
        feature->last_journey = study->journey;
        *WLY_APPEND(&feature->observations) =
            (struct observation){value, study->is_slow, study->rank, study->journey, study->record};
    }
}

static void observe_label(struct study *study, const char *event, const struct whylate_field *field,
                          const char *label, size_t length)
{
    observe(study, event, field, true, wly_names_add_bytes(&study->findings->texts, label, length));
}

static void observe_field(struct study *study, const struct whylate_event *event,
                          const struct whylate_record *record, int index)
{
    const struct whylate_field *field = &event->fields[index];
    uint64_t word = record->values[index];
    size_t length = 0;
    const char *label = field->type == WHYLATE_TYPE_ENUM
                            ? whylate_field_label(field, (int64_t)word, &length)
                            : NULL;
    if (field->type == WHYLATE_TYPE_TEXT) {
        observe_label(study, event->name, field, whylate_record_text(record, index), SIZE_MAX);
    } else if (label) {
        observe_label(study, event->name, field, label, length);
    } else if (field->type == WHYLATE_TYPE_F64) {
        observe(study, event->name, field, false, whylate_record_f64(record, index));
    } else {
        observe(study, event->name, field, false,
                field->type == WHYLATE_TYPE_U64 ? (double)word : (double)(int64_t)word);
    }
}

static void observe_stage(struct study *study, const struct whylate_record *record,
                          const struct whylate_evidence *evidence)
{
    static const struct whylate_field stream_field = {.name = "stream", .unit = ""};
    static const struct whylate_field cpu_field = {.name = "CPU", .unit = ""};
    const struct whylate_event *event = study->vocabulary->terms.items[record->event].event;
    study->record = record;
    for (uint32_t i = 0; i < event->field_count; i++) {
        observe_field(study, event, record, (int)i);
    }
    observe_label(study, event->name, &stream_field,
                  whylate_reader_stream(study->vocabulary->reader, record->stream)->role, SIZE_MAX);
    if (evidence && evidence->cpu >= 0) {
        char number[16];
        snprintf(number, sizeof number, "%d", evidence->cpu);
        observe_label(study, event->name, &cpu_field, number, SIZE_MAX);
    }
}

static void observe_journey(struct study *study, const struct whylate_journey *journey,
                            bool is_slow)
{
    if (!journey->hop_count) {
        return;
    }
    study->journey = journey;
    study->is_slow = is_slow;
    observe_stage(study, journey->hops->from_record, NULL);
    for (size_t i = 0; i < journey->hop_count; i++) {
        observe_stage(study, journey->hops[i].to_record, journey->hops[i].evidence);
    }
}

static int by_value(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct observation *)left)->value,
                       ((const struct observation *)right)->value);
}

static double two_sided_chance(double z)
{
    return erfc(fabs(z) / M_SQRT2);
}

/* A run of equal values. */
struct tie {
    double value;
    uint64_t slow, others;
    double ranks;
};

static struct tie next_tie(const struct feature *feature, size_t *at)
{
    struct tie tie = {.value = feature->observations.items[*at].value};
    for (; *at < feature->observations.count && feature->observations.items[*at].value == tie.value;
         ++*at) {
        tie.ranks += feature->observations.items[*at].rank;
        tie.slow += feature->observations.items[*at].is_slow;
        tie.others += !feature->observations.items[*at].is_slow;
    }
    return tie;
}

static void compare_ranks(const struct feature *feature, struct whylate_finding *finding)
{
    double slow = (double)finding->slow_count;
    double others = (double)finding->other_count;
    double wins = 0;
    uint64_t slow_below = 0;
    uint64_t others_below = 0;
    for (size_t at = 0; at < feature->observations.count;) {
        struct tie tie = next_tie(feature, &at);
        wins += (double)tie.slow * ((double)others_below + (double)tie.others / 2);
        finding->slow_value =
            slow_below * 2 < finding->slow_count ? tie.value : finding->slow_value;
        finding->other_value =
            others_below * 2 < finding->other_count ? tie.value : finding->other_value;
        slow_below += tie.slow;
        others_below += tie.others;
    }
    /* The variance has no correction for ties, which errs towards saying nothing. */
    double z = (wins - slow * others / 2) / sqrt(slow * others * (slow + others + 1) / 12);
    bool is_large = fabs(wins / (slow * others) - 0.5) >= LEAST_SEPARATION &&
                    finding->slow_value != finding->other_value;
    finding->chance = is_large ? two_sided_chance(z) : 1;
}

static double log_choose(double n, double k)
{
    int sign;
    return lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign);
}

/* Fisher's exact test, one-sided: the chance that at least so many slow journeys have the value. */
static double chance_of_at_least(struct tie tie, uint64_t slow_count, uint64_t other_count)
{
    uint64_t having = tie.slow + tie.others;
    double chance = 0;
    for (uint64_t slow = tie.slow; slow <= WLY_MIN(having, slow_count); slow++) {
        chance += exp(log_choose((double)slow_count, (double)slow) +
                      log_choose((double)other_count, (double)(having - slow)) -
                      log_choose((double)(slow_count + other_count), (double)having));
    }
    return chance;
}

/* A rare label is in few of the slow, so its own share that is slow must stand out. Were it
 * unrelated, each of its ranks would be uniform, with a variance of 1/12. */
static double chance_among_neighbours(struct tie tie, const struct whylate_finding *finding)
{
    double having = (double)(tie.slow + tie.others);
    double usual_share =
        (double)finding->slow_count / (double)(finding->slow_count + finding->other_count);
    bool is_large = tie.ranks > 0 && (double)tie.slow / having - usual_share >= LEAST_SEPARATION;
    return is_large ? two_sided_chance(tie.ranks / sqrt(having / 12)) / 2 : 1;
}

/* Finds the value that is most telling. Returns how many values there are. */
static size_t compare_shares(const struct feature *feature, struct whylate_finding *finding,
                             double *value)
{
    size_t values = 0;
    finding->chance = 1;
    for (size_t at = 0; at < feature->observations.count; values++) {
        struct tie tie = next_tie(feature, &at);
        double slow_share = (double)tie.slow / (double)finding->slow_count;
        double other_share = (double)tie.others / (double)finding->other_count;
        double chance = 1;
        if (feature->is_among_neighbours) {
            chance = chance_among_neighbours(tie, finding);
        } else if (slow_share - other_share >= LEAST_SEPARATION) {
            chance = chance_of_at_least(tie, finding->slow_count, finding->other_count);
        }
        if (chance < finding->chance) {
            finding->chance = chance;
            finding->slow_value = slow_share;
            finding->other_value = other_share;
            *value = tie.value;
        }
    }
    finding->chance *= (double)values;
    return values;
}

static const char *label_of(struct study *study, const struct feature *feature, double value)
{
    struct wly_names *texts = &study->findings->texts;
    char number[32];
    snprintf(number, sizeof number, "%.15g", value);
    uint32_t label = feature->is_label ? (uint32_t)value : wly_names_add(texts, number);
    return texts->texts.items[label];
}

/* The times of a journey that a field may repeat. A hop's is TIME_OF_HOP and its number. */
enum {
    TIME_OF_TOTAL,
    TIME_UP_TO_FIELD,
    TIME_OF_HOP
};

/* How often the field, in units of `unit_ns`, is near each of those times. */
struct likeness {
    double unit_ns, rounding_ns;
    WLY_ARRAY(uint64_t) counts[2]; /* in the others, and in the slow */
};

static void compare_with(struct likeness *likeness, const struct observation *one, size_t time,
                         uint64_t ns, uint64_t ps)
{
    double exact_ns = ps ? (double)ps / 1000 : (double)ns;
    double allowed_ns = fmax(NEAR_PART * exact_ns, one->is_slow ? 0 : likeness->rounding_ns);
    *WLY_AT(&likeness->counts[one->is_slow], time) +=
        fabs(one->value * likeness->unit_ns - exact_ns) <= allowed_ns;
}

static bool is_a_time_in(struct likeness likeness, const struct feature *feature,
                         const struct whylate_finding *finding)
{
    for (size_t i = 0; i < feature->observations.count; i++) {
        const struct observation *one = &feature->observations.items[i];
        const struct whylate_journey *journey = one->journey;
        compare_with(&likeness, one, TIME_OF_TOTAL, journey->total_ns, journey->total_ps);
        compare_with(&likeness, one, TIME_UP_TO_FIELD, one->record->time_ns - journey->start_ns, 0);
        for (size_t hop = 0; hop < journey->hop_count; hop++) {
            compare_with(&likeness, one, TIME_OF_HOP + (size_t)journey->hops[hop].number,
                         journey->hops[hop].ns, journey->hops[hop].ps);
        }
    }
    bool is_time = false;
    for (size_t i = 0; i < WLY_MIN(likeness.counts[0].count, likeness.counts[1].count); i++) {
        is_time |=
            (double)likeness.counts[0].items[i] >= NEAR_SHARE * (double)finding->other_count &&
            (double)likeness.counts[1].items[i] >= NEAR_SHARE * (double)finding->slow_count;
    }
    free(likeness.counts[0].items);
    free(likeness.counts[1].items);
    return is_time;
}

/* "elapsed_ms is higher in the slow" says nothing. The field must follow one time in the others
 * too: db_ms, which is most of the total only in the slow, is a finding. */
static bool repeats_a_time(const struct feature *feature, const struct whylate_finding *finding)
{
    static const struct {
        const char *names;
        double ns;
    } units[] = {{"ps", 1e-3}, {"ns", 1}, {"us µs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    for (size_t i = 0; !feature->is_label && i < WLY_COUNT_OF(units); i++) {
        bool is_stated = wly_is_one_of(feature->unit, units[i].names);
        struct likeness likeness = {.unit_ns = units[i].ns,
                                    .rounding_ns = is_stated ? units[i].ns : 0};
        if ((is_stated || !*feature->unit) && is_a_time_in(likeness, feature, finding)) {
            return true;
        }
    }
    return false;
}

static void examine(struct study *study, struct feature *feature)
{
    struct whylate_finding finding = {
        .event = feature->event, .field = feature->field, .unit = feature->unit};
    for (size_t i = 0; i < feature->observations.count; i++) {
        finding.slow_count += feature->observations.items[i].is_slow;
    }
    finding.other_count = feature->observations.count - finding.slow_count;
    if (finding.slow_count < LEAST_SLOW_JOURNEYS ||
        finding.other_count < finding.slow_count / 8 + LEAST_SLOW_JOURNEYS) {
        return;
    }
    qsort(feature->observations.items, feature->observations.count, sizeof(struct observation),
          by_value);
    struct whylate_finding by_rank = finding;
    double value = 0;
    size_t values = compare_shares(feature, &finding, &value);
    /* A number may be a quantity, such as a size, or a name, such as a subscriber's. */
    by_rank.chance = 1;
    if (!feature->is_label && values > 2) {
        compare_ranks(feature, &by_rank);
    }
    if (by_rank.chance < finding.chance || fabs(value) > LARGEST_EXACT_LABEL) {
        finding = by_rank;
    } else if (finding.chance < 1) {
        finding.label = label_of(study, feature, value);
    }
    finding.chance *= (double)study->features.count * (feature->is_label ? 1 : 2);
    if (finding.chance < CHANCE_ALLOWED && !repeats_a_time(feature, &finding)) {
        *WLY_APPEND(&study->findings->all) = finding;
    }
}

static int least_chance_first(const void *left, const void *right)
{
    const struct whylate_finding *a = left;
    const struct whylate_finding *b = right;
    int order = WLY_COMPARE(a->chance, b->chance);
    order = order ? order : strcmp(a->event, b->event);
    return order ? order : strcmp(a->field, b->field);
}

static bool overlaps_a_slower(const struct wly_journeys *slowest, size_t index)
{
    const struct whylate_journey *journey = slowest->all.items[index];
    for (size_t i = 0; i < index; i++) {
        const struct whylate_journey *slower = slowest->all.items[i];
        if (!slower->verdict.behind && slower->start_ns < journey->start_ns + journey->total_ns &&
            journey->start_ns < slower->start_ns + slower->total_ns) {
            return true;
        }
    }
    return false;
}

static double excess_of(const struct whylate_journey *journey)
{
    bool has_ps = journey->total_ps || journey->typical_ps;
    return (double)wly_span(journey->total_ns, journey->total_ps, has_ps) -
           (double)wly_span(journey->typical_ns, journey->typical_ps, has_ps);
}

/* The worst 1%, or a few dozen of a short run. Returns the least excess among them. */
static double observe_slow(struct study *study, const struct wly_journeys *slowest,
                           uint64_t complete)
{
    uint64_t wanted = WLY_MAX(complete / 100, WLY_MIN(complete / 10, 30));
    double least_excess = INFINITY;
    for (size_t i = 0; i < wanted && i < slowest->all.count && i < WLY_SLOW_JOURNEYS_STUDIED; i++) {
        const struct whylate_journey *journey = slowest->all.items[i];
        if (excess_of(journey) <=
            (double)wly_span(journey->typical_ns, journey->typical_ps, journey->total_ps) / 10) {
            break;
        }
        least_excess = excess_of(journey);
        wly_map_put(&study->slow_kinds, journey->kind, 0, 1);
        if (!journey->verdict.behind && !overlaps_a_slower(slowest, i)) {
            observe_journey(study, journey, true);
        }
    }
    return least_excess;
}

static int by_kind_and_start(const void *left, const void *right)
{
    const struct whylate_journey *a = *(const struct whylate_journey *const *)left;
    const struct whylate_journey *b = *(const struct whylate_journey *const *)right;
    return a->kind != b->kind ? WLY_COMPARE(a->kind, b->kind)
                              : WLY_COMPARE(a->start_ns, b->start_ns);
}

static int slowest_first(const void *left, const void *right)
{
    return WLY_COMPARE((*(const struct whylate_journey *const *)right)->total_ns,
                       (*(const struct whylate_journey *const *)left)->total_ns);
}

/* One stall may fill the whole tail, and hide that a URL is always slow. So the sample is also cut
 * into groups of neighbours in time, which share such stalls, and the slowest quarter of each is
 * held against the rest of its group. */
static void observe_neighbours(struct study *study, const struct wly_journeys *sample)
{
    const struct whylate_journey **all = wly_allocate(sample->all.count, sizeof(void *));
    for (size_t i = 0; i < sample->all.count; i++) {
        all[i] = sample->all.items[i];
    }
    qsort(all, sample->all.count, sizeof(void *), by_kind_and_start);
    for (size_t first = 0, count; first < sample->all.count; first += count) {
        const struct whylate_journey **group = all + first;
        for (count = 1; count < WLY_MIN(NEIGHBOURS, sample->all.count - first) &&
                        group[count]->kind == group[0]->kind;) {
            count++;
        }
        qsort(group, count, sizeof(void *), slowest_first);
        uint64_t usual_ns = group[count / 2]->total_ns;
        for (size_t i = 0; i < count; i++) {
            study->rank = 0.5 - ((double)i + 0.5) / (double)count;
            observe_journey(study, group[i],
                            i < count / 4 && group[i]->total_ns > usual_ns + usual_ns / 2);
        }
    }
    free(all);
}

static void conclude(struct study *study)
{
    for (size_t i = 0; i < study->features.count; i++) {
        struct feature *feature = &study->features.items[i];
        if (feature->is_label || !feature->is_among_neighbours) {
            examine(study, feature);
        }
        free(feature->observations.items);
    }
    free(study->features.items);
    wly_map_free(&study->feature_by_names);
    wly_map_free(&study->slow_kinds);
}

void wly_find_telling_fields(struct wly_findings *findings, const struct wly_vocabulary *vocabulary,
                             const struct wly_journeys *worst, const struct wly_journeys *sample,
                             uint64_t complete)
{
    struct study study = {.findings = findings, .vocabulary = vocabulary};
    double least_excess = observe_slow(&study, worst, complete);
    for (size_t i = 0; i < sample->all.count; i++) {
        /* Another kind's fields would differ whether or not they mattered. */
        const struct whylate_journey *journey = sample->all.items[i];
        if (excess_of(journey) < least_excess && wly_map_get(&study.slow_kinds, journey->kind, 0)) {
            observe_journey(&study, journey, false);
        }
    }
    conclude(&study);
    if (!findings->all.count) {
        study =
            (struct study){.findings = findings, .vocabulary = vocabulary, .has_neighbours = true};
        observe_neighbours(&study, sample);
        conclude(&study);
    }
    if (findings->all.count) {
        qsort(findings->all.items, findings->all.count, sizeof *findings->all.items,
              least_chance_first);
    }
}
