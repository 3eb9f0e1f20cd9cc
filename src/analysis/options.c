#include "analysis/options.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"

static int parse_number(const struct whylate_property *setting, uint64_t most, uint64_t *number,
                        struct whylate_error *error)
{
    if (!wly_parse_u64(setting->value, number) || !*number || *number > most) {
        return wly_fail(error, "--%s takes a number from 1 to %s, not '%s'", setting->key,
                        wly_count(most).text, setting->value);
    }
    return 0;
}

static int parse_edge(const struct whylate_property *setting, uint64_t *ns, bool *is_relative,
                      struct whylate_error *error)
{
    *is_relative = !wly_parse_u64(setting->value, ns);
    if (*is_relative && !wly_parse_duration(setting->value, ns)) {
        return wly_fail(error,
                        "--%s takes the time since the first record, such as 1.5s, or a value of "
                        "time_ns, not '%s'",
                        setting->key, setting->value);
    }
    return 0;
}

static int parse_setting(struct whylate_explain_options *options,
                         const struct whylate_property *setting, struct whylate_error *error)
{
    const char *key = setting->key;
    uint64_t number = 0;
    int status = 0;
    if (strcmp(key, "from") == 0) {
        options->from = setting->value;
    } else if (strcmp(key, "to") == 0) {
        options->to = setting->value;
    } else if (strcmp(key, "id") == 0) {
        options->keep_id = setting->value;
    } else if (strcmp(key, "no-causes") == 0) {
        options->without_causes = true;
    } else if (strcmp(key, "worst") == 0) {
        status = parse_number(setting, WLY_MAX_WORST, &number, error);
        options->keep_worst = number;
    } else if (strcmp(key, "threads") == 0) {
        status = parse_number(setting, WLY_MAX_THREADS, &number, error);
        options->threads = (unsigned)number;
    } else if (strcmp(key, "since") == 0) {
        status = parse_edge(setting, &options->since_ns, &options->since_is_relative, error);
    } else if (strcmp(key, "until") == 0) {
        status = parse_edge(setting, &options->until_ns, &options->until_is_relative, error);
        if (status == 0 && !options->until_ns) {
            status = wly_fail(error, "--until must be later than --since, and than 0");
        }
    } else if (strcmp(key, "period") == 0) {
        if (!wly_parse_duration(setting->value, &options->period_ns) || !options->period_ns) {
            status = wly_fail(error, "--period takes a duration above 0, such as 1ms, not '%s'",
                              setting->value);
        }
    } else if (strcmp(key, "late") == 0 &&
               !wly_parse_time(setting->value, &options->late_ns, &options->late_ps)) {
        status = wly_fail(error, "--late takes a duration such as 250us or 1.5s, not '%s'",
                          setting->value);
    }
    return status;
}

int wly_explain_options_parse(struct whylate_explain_options *options,
                              const struct whylate_property *settings, size_t count,
                              struct whylate_error *error)
{
    *options = (struct whylate_explain_options){0};
    for (size_t i = 0; i < count; i++) {
        if (parse_setting(options, &settings[i], error) < 0) {
            return -1;
        }
    }
    if (options->keep_worst && options->keep_id) {
        return wly_fail(error, "--worst and --id both choose journeys; give one of them");
    }
    if (options->until_ns && options->since_is_relative == options->until_is_relative &&
        options->until_ns <= options->since_ns) {
        return wly_fail(error, "--until is not after --since; it must be later than --since");
    }
    return 0;
}

static uint64_t edge_ns(uint64_t ns, bool is_relative, uint64_t first_ns)
{
    return is_relative ? first_ns + WLY_MIN(ns, UINT64_MAX - first_ns) : ns;
}

struct wly_window wly_window_of(const struct whylate_explain_options *options, uint64_t first_ns)
{
    return (struct wly_window){
        edge_ns(options->since_ns, options->since_is_relative, first_ns),
        options->until_ns ? edge_ns(options->until_ns, options->until_is_relative, first_ns)
                          : UINT64_MAX};
}
