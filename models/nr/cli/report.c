/* What whylate-nr prints of a run. A row is one UE and direction, pooled over the envs. */
#include "report.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"

#include <whylate/histogram.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    DIRECTIONS = 2,
    MOST_PRINTED_UES = 32
};

static const char *const direction_names[] = {"ul", "dl"};

struct report {
    const struct whylate_nr *nr;
    const struct whylate_nr_info *info;
    struct whylate_histogram **delays_ns; /* by UE and direction; then, of all UEs */
    struct whylate_histogram *steps_ns;

    /* With an edge or energy */
    char *block;
    struct whylate_histogram *loops_ns; /* from a capture to the command that a UE adopted */
    int64_t jobs_done, jobs_dropped;
    double energy_j;
};

/* The array of that name in the last step's observations, or NULL. */
static const void *observed(const struct report *report, const char *name)
{
    const struct whylate_nr_observation *array;
    for (size_t i = 0;
         report->block != NULL && (array = whylate_nr_observation(report->nr, i)) != NULL; i++) {
        if (strcmp(array->name, name) == 0) {
            return report->block + array->offset;
        }
    }
    return NULL;
}

static struct whylate_histogram *delays_of(const struct report *report, int ue, int direction)
{
    return report
        ->delays_ns[(ue == WHYLATE_NR_ALL ? report->info->ues : ue) * DIRECTIONS + direction];
}

struct report *report_new(const struct whylate_nr *nr)
{
    struct report *report = wly_allocate(1, sizeof *report);
    report->nr = nr;
    report->info = whylate_nr_info(nr);
    report->steps_ns = whylate_histogram_new();
    report->delays_ns =
        wly_allocate(report->info->ues + 1, DIRECTIONS * sizeof(struct whylate_histogram *));
    for (int i = 0; i < (report->info->ues + 1) * DIRECTIONS; i++) {
        report->delays_ns[i] = whylate_histogram_new();
    }
    report->loops_ns = whylate_histogram_new();
    report->block = wly_allocate(whylate_nr_observation_bytes(nr), 1);
    if (observed(report, "act_new") == NULL && observed(report, "energy_j") == NULL) {
        free(report->block);
        report->block = NULL;
    }
    return report;
}

void *report_block(const struct report *report)
{
    return report->block;
}

void report_free(struct report *report)
{
    for (int i = 0; i < (report->info->ues + 1) * DIRECTIONS; i++) {
        whylate_histogram_free(report->delays_ns[i]);
    }
    whylate_histogram_free(report->steps_ns);
    whylate_histogram_free(report->loops_ns);
    free(report->block);
    free(report->delays_ns);
    free(report);
}

static void add_observations(struct report *report)
{
    const struct whylate_nr_info *info = report->info;
    const bool *is_new = observed(report, "act_new");
    const double *latencies = observed(report, "act_latency");
    const int64_t *done = observed(report, "edge_done");
    const int64_t *dropped = observed(report, "edge_dropped");
    const double *energy_j = observed(report, "energy_j");
    for (int i = 0; is_new != NULL && i < info->envs * info->ues; i++) {
        report->jobs_done += done[i];
        report->jobs_dropped += dropped[i];
        if (is_new[i]) {
            double step_ns = (double)(info->slot_ns * info->slots_per_step);
            whylate_histogram_add(report->loops_ns, (uint64_t)llround(latencies[i] * step_ns));
        }
    }
    for (int i = 0; energy_j != NULL && i < info->envs * info->ues; i++) {
        report->energy_j += energy_j[i];
    }
}

void report_add_step(struct report *report, int64_t wall_ns)
{
    add_observations(report);
    whylate_histogram_add(report->steps_ns, (uint64_t)wall_ns);
    for (int env = 0; env < report->info->envs; env++) {
        size_t count;
        const struct whylate_nr_outcome *outcome = whylate_nr_outcomes(report->nr, env, &count);
        for (; count > 0; count--, outcome++) {
            if (outcome->status == WHYLATE_NR_DELIVERED) {
                uint64_t delay_ns = (uint64_t)(outcome->end_ns - outcome->arrival_ns);
                whylate_histogram_add(delays_of(report, outcome->ue, outcome->direction), delay_ns);
                whylate_histogram_add(delays_of(report, WHYLATE_NR_ALL, outcome->direction),
                                      delay_ns);
            }
        }
    }
}

static bool is_on(const struct report *report, int direction)
{
    return direction == WHYLATE_NR_UL ? report->info->ul : report->info->dl;
}

static int64_t counter(const struct report *report, const char *name, int ue, int direction)
{
    return whylate_nr_counter(report->nr, name, WHYLATE_NR_ALL, ue, direction);
}

static const char *const printed_counters[] = {"frames", "delivered", "timeouts", "dropped",
                                               "refused"};

static const struct {
    const char *title, *key;
    double share;
} quantiles[] = {{"p50", "p50_ms", 0.5}, {"p95", "p95_ms", 0.95}, {"max", "max_ms", 1}};

static void print_row(const struct report *report, int ue, int direction)
{
    if (ue == WHYLATE_NR_ALL) {
        printf("  %4s %3s", "all", direction_names[direction]);
    } else {
        printf("  %4d %3s", ue, direction_names[direction]);
    }
    for (size_t i = 0; i < WLY_COUNT_OF(printed_counters); i++) {
        printf(" %9s", wly_count(counter(report, printed_counters[i], ue, direction)).text);
    }
    const struct whylate_histogram *delays_ns = delays_of(report, ue, direction);
    for (size_t i = 0; i < WLY_COUNT_OF(quantiles); i++) {
        if (whylate_histogram_count(delays_ns) == 0) {
            printf(" %9s", "-");
        } else {
            printf(" %6.1f ms",
                   (double)whylate_histogram_quantile(delays_ns, quantiles[i].share) / 1e6);
        }
    }
    int64_t nacks = counter(report, "nack", ue, direction);
    int64_t sent = nacks + counter(report, "ack", ue, direction);
    printf(" %5.1f%%\n", sent > 0 ? 100.0 * (double)nacks / (double)sent : 0);
}

static double energy_per_ue_j(const struct report *report)
{
    return report->energy_j / report->info->envs / report->info->ues;
}

static void print_edge_and_energy(const struct report *report)
{
    if (observed(report, "act_new") != NULL) {
        uint64_t commands = whylate_histogram_count(report->loops_ns);
        printf("\nEdge: %s jobs done and %s dropped; %s commands adopted",
               wly_count(report->jobs_done).text, wly_count(report->jobs_dropped).text,
               wly_count(commands).text);
        for (size_t i = 0; commands > 0 && i < WLY_COUNT_OF(quantiles); i++) {
            printf("%s %s %.1f ms", i == 0 ? ", after" : ",", quantiles[i].title,
                   (double)whylate_histogram_quantile(report->loops_ns, quantiles[i].share) / 1e6);
        }
        putchar('\n');
    }
    if (observed(report, "energy_j") != NULL) {
        printf("\nEnergy: %.4g J for each UE\n", energy_per_ue_j(report));
    }
}

void report_print(const struct report *report)
{
    const struct whylate_nr_info *info = report->info;
    printf("%d env%s of %d UE%s, %" PRId64 " step%s of %s", info->envs, info->envs == 1 ? "" : "s",
           info->ues, info->ues == 1 ? "" : "s", info->step, info->step == 1 ? "" : "s",
           wly_duration(info->slot_ns * info->slots_per_step).text);
    if (info->step > 0) {
        printf("; a step took %s (%s, %d thread%s)",
               wly_duration(whylate_histogram_quantile(report->steps_ns, 0.5)).text, info->simd,
               info->threads, info->threads == 1 ? "" : "s");
    }
    printf("\n\n  %4s %3s", "UE", "dir");
    for (size_t i = 0; i < WLY_COUNT_OF(printed_counters); i++) {
        printf(" %9s", printed_counters[i]);
    }
    for (size_t i = 0; i < WLY_COUNT_OF(quantiles); i++) {
        printf(" %9s", quantiles[i].title);
    }
    printf(" %6s\n", "NACKs");
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        for (int ue = 0;
             is_on(report, direction) && info->ues <= MOST_PRINTED_UES && ue < info->ues; ue++) {
            print_row(report, ue, direction);
        }
        if (is_on(report, direction) && info->ues > 1) {
            print_row(report, WHYLATE_NR_ALL, direction);
        }
    }
    print_edge_and_energy(report);
}

static void write_quantiles(struct wly_json *json, const struct whylate_histogram *delays_ns)
{
    for (size_t i = 0; i < WLY_COUNT_OF(quantiles); i++) {
        if (whylate_histogram_count(delays_ns) == 0) {
            wly_json_text(json, quantiles[i].key, NULL);
        } else {
            wly_json_f64(json, quantiles[i].key,
                         (double)whylate_histogram_quantile(delays_ns, quantiles[i].share) / 1e6);
        }
    }
}

static void write_row(struct wly_json *json, const struct report *report, int ue, int direction)
{
    for (size_t i = 0; whylate_nr_counter_name(i) != NULL; i++) {
        wly_json_i64(json, whylate_nr_counter_name(i),
                     counter(report, whylate_nr_counter_name(i), ue, direction));
    }
    write_quantiles(json, delays_of(report, ue, direction));
}

static void write_direction(struct wly_json *json, const struct report *report, int direction)
{
    wly_json_begin_object(json, direction_names[direction]);
    write_row(json, report, WHYLATE_NR_ALL, direction);
    wly_json_begin_array(json, "ues");
    for (int ue = 0; ue < report->info->ues; ue++) {
        wly_json_begin_object(json, NULL);
        write_row(json, report, ue, direction);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
    wly_json_end_object(json);
}

void report_print_json(const struct report *report, bool truncated)
{
    const struct whylate_nr_info *info = report->info;
    char digest[17];
    snprintf(digest, sizeof digest, "%016" PRIx64, whylate_nr_digest(report->nr));
    struct wly_json json = {.file = stdout};
    wly_json_begin_object(&json, NULL);
    wly_json_i64(&json, "envs", info->envs);
    wly_json_i64(&json, "ues", info->ues);
    wly_json_i64(&json, "steps", info->step);
    wly_json_text(&json, "digest", digest);
    wly_json_bool(&json, "truncated", truncated);
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        if (is_on(report, direction)) {
            write_direction(&json, report, direction);
        }
    }
    if (observed(report, "act_new") != NULL) {
        wly_json_begin_object(&json, "edge");
        wly_json_i64(&json, "done", report->jobs_done);
        wly_json_i64(&json, "dropped", report->jobs_dropped);
        wly_json_u64(&json, "commands", whylate_histogram_count(report->loops_ns));
        write_quantiles(&json, report->loops_ns);
        wly_json_end_object(&json);
    }
    if (observed(report, "energy_j") != NULL) {
        wly_json_f64(&json, "energy_per_ue_j", energy_per_ue_j(report));
    }
    wly_json_end_object(&json);
}
