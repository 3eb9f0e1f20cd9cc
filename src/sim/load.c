/* Reads domains and FIFOs from YAML. Frequencies and times stay exact, decimals included. */
#include "sim/load.h"

#include "base/decimal.h"

#include <strings.h>

#define DEFAULT_STAGES 2

struct si_unit {
    const char *name;
    int exponent;
};

struct quantity {
    const char *examples;
    struct si_unit units[10]; /* ended by a NULL name */
};

static const struct quantity frequency = {
    "914 MHz, 1.326 GHz or 5/3 Hz",
    {{"", 0}, {"Hz", 0}, {"kHz", 3}, {"MHz", 6}, {"GHz", 9}, {"THz", 12}},
};

/* The micro sign and the Greek letter look alike, and keyboards give either. */
static const struct quantity duration = {
    "137 ps, 1.25 ns or 1/3 us",
    {{"s", 0},
     {"ms", -3},
     {"us", -6},
     {"\u00b5s", -6},
     {"\u03bcs", -6},
     {"ns", -9},
     {"ps", -12},
     {"fs", -15}},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

static const char *read_number(const char *text, struct wly_decimal *number)
{
    text = wly_decimal_read(skip_spaces(text), '.', number);
    return text && !number->negative && !number->is_cut ? skip_spaces(text) : NULL;
}

/* Multiplies by 10^exponent, cancelling as it goes so that only a true overflow fails. */
static bool scale(struct whylate_sim_time *value, int64_t exponent)
{
    uint64_t *growing = exponent > 0 ? &value->numerator : &value->denominator;
    uint64_t *shrinking = exponent > 0 ? &value->denominator : &value->numerator;
    for (int64_t i = 0; value->numerator != 0 && i < llabs(exponent); i++) {
        const struct whylate_sim_time step = whylate_sim_seconds(10, *shrinking);
        *shrinking = step.denominator;
        if (__builtin_mul_overflow(*growing, step.numerator, growing)) {
            return false;
        }
    }
    return true;
}

/* "NUMBER UNIT" or "NUMBER/NUMBER UNIT", as a fraction in seconds or hertz. */
static int read_quantity(const struct wly_yaml *node, const struct quantity *quantity,
                         struct whylate_sim_time *value, struct whylate_error *error)
{
    const char *text = NULL;
    if (!node) {
        return 0;
    }
    if (wly_yaml_text(node, &text, error) < 0) {
        return -1;
    }
    struct wly_decimal top;
    struct wly_decimal bottom = {.digits = 1};
    const char *rest = read_number(text, &top);
    if (rest && *rest == '/') {
        rest = read_number(rest + 1, &bottom);
    }
    for (const struct si_unit *unit = quantity->units; rest && bottom.digits && unit->name;
         unit++) {
        if (strcasecmp(rest, unit->name) == 0 || (top.digits == 0 && *rest == '\0')) {
            *value = whylate_sim_seconds(top.digits, bottom.digits);
            if (!scale(value, (int64_t)top.exponent - bottom.exponent + unit->exponent)) {
                return wly_yaml_fail(node, error,
                                     "%s: \"%.80s\" is no fraction of 64-bit numbers; "
                                     "use fewer digits",
                                     node->key, text);
            }
            return 0;
        }
    }
    return wly_yaml_fail(node, error, "%s: cannot read \"%.80s\"; write it like %s", node->key,
                         text, quantity->examples);
}

static int require(const struct wly_yaml *item, const char *key, struct whylate_error *error)
{
    return wly_yaml_get(item, key) ? 0
                                   : wly_yaml_fail(item, error, "\"%s\" is missing; add it", key);
}

static int read_u32(const struct wly_yaml *item, const char *key, uint32_t *value,
                    struct whylate_error *error)
{
    uint64_t wide = *value;
    if (wly_yaml_u64(wly_yaml_get(item, key), &wide, error) < 0) {
        return -1;
    }
    if (wide > UINT32_MAX) {
        return wly_yaml_fail(wly_yaml_get(item, key), error, "%s must be below 2^32", key);
    }
    *value = (uint32_t)wide;
    return 0;
}

static int read_identity(const struct wly_yaml *item, const char *const *keys, uint32_t *id,
                         const char **name, struct whylate_error *error)
{
    if (wly_yaml_check_keys(item, keys, error) < 0 || require(item, "id", error) < 0 ||
        require(item, "name", error) < 0 || read_u32(item, "id", id, error) < 0) {
        return -1;
    }
    return wly_yaml_text(wly_yaml_get(item, "name"), name, error);
}

static int load_domain(struct whylate_sim *sim, const struct wly_yaml *item,
                       struct whylate_error *error)
{
    static const char *const keys[] = {"id", "name", "frequency", "period", "phase", NULL};
    const struct wly_yaml *frequency_node = wly_yaml_get(item, "frequency");
    const struct wly_yaml *period_node = wly_yaml_get(item, "period");
    uint32_t id = 0;
    const char *name = NULL;
    struct whylate_sim_time hz = {0, 1};
    struct whylate_sim_time period = {0, 1};
    struct whylate_sim_time phase = {0, 1};
    if (read_identity(item, keys, &id, &name, error) < 0 ||
        read_quantity(frequency_node, &frequency, &hz, error) < 0 ||
        read_quantity(period_node, &duration, &period, error) < 0 ||
        read_quantity(wly_yaml_get(item, "phase"), &duration, &phase, error) < 0) {
        return -1;
    }
    if (!frequency_node == !period_node) {
        return wly_yaml_fail(item, error, "domain %.80s: give either a frequency or a period",
                             name);
    }
    if (period_node) {
        hz = (struct whylate_sim_time){period.denominator, period.numerator};
    }
    if (!whylate_sim_add_domain(sim, id, name, hz.numerator, hz.denominator, phase)) {
        return wly_yaml_fail(item, error, "%s", whylate_sim_error(sim));
    }
    return 0;
}

static int load_fifo(struct whylate_sim *sim, const struct wly_yaml *item,
                     struct whylate_error *error)
{
    static const char *const keys[] = {"id", "name", "depth", "stages", NULL};
    uint32_t id = 0;
    const char *name = NULL;
    uint32_t depth = 0;
    uint32_t stages = DEFAULT_STAGES;
    if (read_identity(item, keys, &id, &name, error) < 0 || require(item, "depth", error) < 0 ||
        read_u32(item, "depth", &depth, error) < 0 ||
        read_u32(item, "stages", &stages, error) < 0) {
        return -1;
    }
    if (!whylate_sim_add_fifo(sim, id, name, depth, stages)) {
        return wly_yaml_fail(item, error, "%s", whylate_sim_error(sim));
    }
    return 0;
}

static int load_all(struct whylate_sim *sim, const struct wly_yaml *root,
                    struct whylate_error *error)
{
    static const char *const keys[] = {"domains", "fifos", NULL};
    const struct wly_yaml *domains = wly_yaml_get(root, "domains");
    const struct wly_yaml *fifos = wly_yaml_get(root, "fifos");
    int result = wly_yaml_check_keys(root, keys, error);
    if (result == 0 && wly_yaml_length(domains) + wly_yaml_length(fifos) == 0) {
        return wly_yaml_fail(root, error, "it declares nothing; list \"domains\" or \"fifos\"");
    }
    for (size_t i = 0; result == 0 && i < wly_yaml_length(domains); i++) {
        result = load_domain(sim, wly_yaml_at(domains, i), error);
    }
    for (size_t i = 0; result == 0 && i < wly_yaml_length(fifos); i++) {
        result = load_fifo(sim, wly_yaml_at(fifos, i), error);
    }
    return result;
}

bool wly_sim_load_tree(struct whylate_sim *sim, const struct wly_yaml *root)
{
    struct whylate_error error;
    if (load_all(sim, root, &error) == 0) {
        return true;
    }
    wly_sim_fail(sim, "%s", error.message);
    sim->error = error; /* over any message of the model's, which it repeats with file and line */
    return false;
}

bool whylate_sim_load(struct whylate_sim *sim, const char *path)
{
    if (!wly_sim_is_open(sim, __func__)) {
        return false;
    }
    struct whylate_error error;
    struct wly_yaml *root = wly_yaml_load(path, &error);
    const bool loaded =
        root ? wly_sim_load_tree(sim, root) : wly_sim_fail(sim, "%s", error.message);
    wly_yaml_free(root);
    return loaded;
}
