/* Loads arbitrary YAML, and runs whatever clocks it declares. */
#include "sim/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    (void)state;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wly_yaml *root = wly_yaml_parse("fuzz.yaml", (const char *)data, size, NULL);
    struct whylate_sim *sim = whylate_sim_create();
    if (root && wly_sim_load_tree(sim, root)) {
        for (size_t i = 0; i < sim->domains.count; i++) {
            whylate_sim_add_unit(sim, sim->domains.items[i], sim->domains.items[i]->name, tick,
                                 NULL);
        }
        whylate_sim_set(sim, WHYLATE_SIM_WORKERS, 1);
        whylate_sim_run_batches(sim, 100);
    }
    whylate_sim_destroy(sim);
    wly_yaml_free(root);
    return 0;
}
