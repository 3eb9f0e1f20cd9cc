/* Making networks in tests. */
#include "networks.h"

#include <stdio.h>
#include <string.h>

struct whylate_error error;

struct whylate_nr *network(const char *format, ...)
{
    char settings[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(settings, sizeof settings, format, arguments);
    va_end(arguments);
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    for (char *rest = settings, *value; (value = strsep(&rest, ";")) != NULL;) {
        const char *key = strsep(&value, "=");
        SUCCEEDS(whylate_nr_scenario_set(scenario, key, value, &error));
    }
    struct whylate_nr *nr = whylate_nr_new(scenario, &error);
    whylate_nr_scenario_free(scenario);
    SUCCEEDS(nr != NULL ? 0 : -1);
    return nr;
}

void run_steps(struct whylate_nr *nr, int steps)
{
    for (int step = 0; step < steps; step++) {
        whylate_nr_step(nr);
    }
}

int64_t total(const struct whylate_nr *nr, const char *counter, int direction)
{
    int64_t sum = whylate_nr_counter(nr, counter, WHYLATE_NR_ALL, WHYLATE_NR_ALL, direction);
    assert_true(sum >= 0);
    return sum;
}
