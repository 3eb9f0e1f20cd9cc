/* Any scenario is either refused or runs. Only its size is held down, to keep runs quick. */
#include "fuzz_file.h"

#include "../../models/nr/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct whylate_error error;
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    if (whylate_nr_scenario_load(scenario, file_holding(data, size), &error) == 0 &&
        scenario->envs <= 2 && scenario->ues + scenario->background_ues <= 20 &&
        scenario->control_step_ms <= 100 && scenario->bler_table == NULL) {
        struct whylate_nr *nr = whylate_nr_new(scenario, &error);
        for (int step = 0; nr != NULL && step < 2; step++) {
            whylate_nr_step(nr);
        }
        whylate_nr_free(nr);
    }
    whylate_nr_scenario_free(scenario);
    return 0;
}
