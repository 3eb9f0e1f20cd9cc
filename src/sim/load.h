/* Domains and FIFOs from YAML. */
#ifndef WLY_SIM_LOAD_H
#define WLY_SIM_LOAD_H

#include "base/yaml.h"
#include "sim/model.h"

/* whylate_sim_load() for a tree that has been parsed already. */
bool wly_sim_load_tree(struct whylate_sim *sim, const struct wly_yaml *root);

#endif
