/* Any scenario is either refused or runs. Only its size is held down, to keep runs quick. */
#include "fuzz_file.h"

#include "../../models/nr/config.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct whylate_error error;
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    if (whylate_nr_scenario_load(scenario, file_holding(data, size), &error) == 0 &&
        scenario->envs <= 2 && scenario->ues + nr_background_ues(scenario) <= 20 &&
        scenario->control_step_ms <= 100 && scenario->bler_table == NULL) {
        struct whylate_nr *nr = whylate_nr_new(scenario, &error);
        for (int step = 0; nr != NULL && step < 2; step++) {
            void *observed = malloc(whylate_nr_observation_bytes(nr));
            whylate_nr_step_observed(nr, observed);
            free(observed);
        }
        whylate_nr_free(nr);
    }
    whylate_nr_scenario_free(scenario);
    return 0;
}
