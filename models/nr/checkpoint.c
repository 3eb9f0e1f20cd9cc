/* Checkpoints. One is a head, the value of each key as terminated text, and each env's state as it
 * lies in memory, without addresses. */
#include "model.h"

#include "base/error.h"
#include "base/memory.h"

#include <stdio.h>
#include <string.h>

#define MAGIC "whylate-nr state"
#define FORMAT                                                                        \
    2 /* raise it when a member of the state changes its meaning, but no size changes \
       */

#define SCALARS_OFFSET offsetof(struct nr_env, episode)
#define SCALARS_BYTES (offsetof(struct nr_env, ues) - SCALARS_OFFSET)

struct head {
    char magic[sizeof MAGIC - 1];
    uint64_t checksum; /* of all that follows it */
    uint64_t layout, shape, curves;
    uint64_t keys_bytes, seed, has_details;
    int64_t run, step, earlier_runs_ns;
};

static uint64_t hash_of(const void *data, size_t bytes)
{
    uint64_t hash = bytes;
    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t word = 0;
        if (bytes - at >= sizeof word) {
            memcpy(&word, (const char *)data + at, sizeof word);
        } else {
            memcpy(&word, (const char *)data + at, bytes - at);
        }
        hash = nr_mix(hash ^ word);
    }
    return hash;
}

static uint64_t checksum_of(const void *checkpoint, size_t bytes)
{
    size_t start = offsetof(struct head, layout);
    return hash_of((const char *)checkpoint + start, bytes - start);
}

/* What this build takes the state to be. */
static uint64_t layout_hash(void)
{
    const size_t sizes[] = {FORMAT,
                            SCALARS_BYTES,
                            sizeof(struct nr_ue),
                            sizeof(struct nr_link),
                            sizeof(struct nr_frame),
                            sizeof(struct nr_process),
                            sizeof(struct nr_source),
                            sizeof(struct nr_reporter),
                            sizeof(struct nr_meter),
                            sizeof(struct nr_job),
                            sizeof(struct nr_loop)};
    uint64_t hash = hash_of(sizes, sizeof sizes);
    for (size_t i = 0; whylate_nr_scenario_key(i) != NULL; i++) {
        hash =
            nr_mix(hash ^ hash_of(whylate_nr_scenario_key(i), strlen(whylate_nr_scenario_key(i))));
    }
    return hash;
}

static size_t memory_bytes(const struct whylate_nr *nr)
{
    return (size_t)((char *)nr->envs->outcomes - (char *)nr->envs->memory);
}

/* All that decides where the state lies, or what its numbers may be indexes of. */
static uint64_t shape_hash(const struct whylate_nr *nr)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    const struct nr_carrier *carrier = &nr->carrier;
    const int64_t sizes[] = {(int64_t)memory_bytes(nr),
                             nr->info.envs,
                             nr->info.ues,
                             nr->ue_count,
                             nr->info.cells,
                             carrier->prbs,
                             carrier->rbg_prbs[0],
                             carrier->slot_ns,
                             carrier->slots_per_step,
                             carrier->interference[WHYLATE_NR_UL],
                             carrier->interference[WHYLATE_NR_DL],
                             carrier->metered,
                             scenario->ul,
                             scenario->dl,
                             scenario->n_harq,
                             scenario->frame_buffer,
                             scenario->mcs_table,
                             scenario->shadow_modes,
                             scenario->ul_grant_model,
                             scenario->msg_sizes.count,
                             scenario->traffic.count,
                             scenario->edge.on,
                             scenario->edge.servers_per_env,
                             scenario->edge.queue_cap,
                             scenario->edge.ret_inflight,
                             scenario->edge.discipline};
    uint64_t hash = hash_of(sizes, sizeof sizes);
    for (int i = 0; i < nr->traffic_count; i++) {
        hash = nr_mix(hash + 1 +
                      (uint64_t)(nr->traffic[i].model * NR_DIRECTIONS + nr->traffic[i].dir));
    }
    return hash;
}

/* A file's curves count, not its name. The fitted ones go with the keys. */
static uint64_t curves_hash(const struct whylate_nr *nr)
{
    const struct nr_curves *curves = nr->carrier.curves;
    return nr->scenario->bler_table != NULL ? hash_of(curves, sizeof *curves) : 0;
}

/* Returns their size. `text` may be NULL. */
static size_t write_keys(const struct whylate_nr *nr, char *text)
{
    size_t bytes = 0;
    for (size_t i = 0; whylate_nr_scenario_key(i) != NULL; i++) {
        char *value = whylate_nr_scenario_get(nr->scenario, whylate_nr_scenario_key(i));
        if (text != NULL) {
            memcpy(text + bytes, value, strlen(value) + 1);
        }
        bytes += strlen(value) + 1;
        free(value);
    }
    return bytes;
}

static size_t state_bytes(const struct whylate_nr *nr)
{
    return nr->info.envs * (SCALARS_BYTES + memory_bytes(nr));
}

size_t whylate_nr_checkpoint_bytes(const struct whylate_nr *nr)
{
    return sizeof(struct head) + write_keys(nr, NULL) + state_bytes(nr);
}

static char *save_env(const struct whylate_nr *nr, const struct nr_env *env, char *at)
{
    memcpy(at, (const char *)env + SCALARS_OFFSET, SCALARS_BYTES);
    at += SCALARS_BYTES;
    memcpy(at, env->memory, memory_bytes(nr));
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        for (int ue = 0; ue < nr->ue_count; ue++) {
            char *link = at + ((char *)&env->links[direction][ue] - (char *)env->memory);
            memset(link + offsetof(struct nr_link, frames), 0, sizeof(void *));
            memset(link + offsetof(struct nr_link, processes), 0, sizeof(void *));
        }
    }
    return at + memory_bytes(nr);
}

void whylate_nr_checkpoint_save(const struct whylate_nr *nr, void *checkpoint)
{
    char *at = (char *)checkpoint + sizeof(struct head);
    struct head head = {.layout = layout_hash(),
                        .shape = shape_hash(nr),
                        .curves = curves_hash(nr),
                        .keys_bytes = write_keys(nr, at),
                        .seed = nr->scenario->seed,
                        .has_details = nr->has_details,
                        .run = nr->run,
                        .step = nr->info.step,
                        .earlier_runs_ns = nr->earlier_runs_ns};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    at += head.keys_bytes;
    for (int i = 0; i < nr->info.envs; i++) {
        at = save_env(nr, &nr->envs[i], at);
    }
    memcpy(checkpoint, &head, sizeof head);
    head.checksum = checksum_of(checkpoint, (size_t)(at - (char *)checkpoint));
    memcpy(checkpoint, &head, sizeof head);
}

static int read_head(struct head *head, const void *checkpoint, size_t bytes,
                     struct whylate_error *error)
{
    if (bytes < sizeof *head || memcmp(checkpoint, MAGIC, sizeof head->magic) != 0) {
        return wly_fail(error, "not a checkpoint of the NR model; give what its own call saved");
    }
    memcpy(head, checkpoint, sizeof *head);
    if (head->checksum != checksum_of(checkpoint, bytes) ||
        head->keys_bytes > bytes - sizeof *head) {
        return wly_fail(error, "the checkpoint is damaged or cut short; copy it again");
    }
    if (head->layout != layout_hash()) {
        return wly_fail(error,
                        "the checkpoint is from another release of whylate; load it with that one");
    }
    return 0;
}

static bool changes_results(const char *key)
{
    static const char *const others[] = {"seed",       "steps",         "threads",   "simd",
                                         "max_events", "trace_records", "bler_table"};
    for (size_t i = 0; i < WLY_COUNT_OF(others); i++) {
        if (strcmp(key, others[i]) == 0) {
            return false;
        }
    }
    return true;
}

/* Lists the keys whose saved values are not the network's; "" if there is none. */
static void compare_keys(const struct whylate_nr *nr, const char *saved, const char *end,
                         char *list, size_t list_bytes)
{
    const int shown_bytes = 24;
    *list = '\0';
    for (size_t i = 0; whylate_nr_scenario_key(i) != NULL && saved < end; i++) {
        const char *key = whylate_nr_scenario_key(i);
        char *own = whylate_nr_scenario_get(nr->scenario, key);
        int length = (int)strnlen(saved, (size_t)(end - saved));
        if (changes_results(key) &&
            (length != (int)strlen(own) || memcmp(saved, own, length) != 0)) {
            size_t used = strlen(list);
            bool is_short = length <= shown_bytes && (int)strlen(own) <= shown_bytes;
            snprintf(list + used, list_bytes - used,
                     is_short ? "%s%s (%.*s there, %s here)" : "%s%s", used > 0 ? ", " : "", key,
                     length, saved, own);
        }
        saved += WLY_MIN(length + 1, end - saved);
        free(own);
    }
}

/* Copies out of a saved env, at `state`, what lies at `place` in the memory of the first env. */
static void peek(const struct whylate_nr *nr, const char *state, const void *place, void *copy,
                 size_t bytes)
{
    memcpy(copy, state + SCALARS_BYTES + ((const char *)place - (const char *)nr->envs->memory),
           bytes);
}

static bool is_within(int count, int most)
{
    return count >= 0 && count <= most;
}

static bool ue_is_in_bounds(const struct whylate_nr *nr, const char *state, int ue)
{
    const struct nr_env *env = nr->envs;
    int number;
    peek(nr, state, &env->ues[ue].cell, &number, sizeof number);
    bool fits = is_within(number, nr->info.cells - 1);
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        struct nr_link link;
        peek(nr, state, &env->links[direction][ue], &link, sizeof link);
        bool is_active = nr->carrier.active[direction];
        fits &= is_within(link.frame_count, is_active ? nr->scenario->frame_buffer : 0) &&
                (uint64_t)(link.busy | link.acked) >> (is_active ? nr->scenario->n_harq : 0) == 0;
    }
    if (env->reporters != NULL) {
        peek(nr, state, &env->reporters[ue].report_count, &number, sizeof number);
        fits &= is_within(number, NR_MAX_REPORTS);
    }
    if (env->loops != NULL && ue < nr->info.ues) {
        peek(nr, state, &env->loops[ue].command_count, &number, sizeof number);
        fits &= is_within(number, nr->scenario->edge.ret_inflight);
    }
    return fits;
}

/* Whether the lengths of the saved lists fit their places. It is asked before anything changes. */
static bool is_in_bounds(const struct whylate_nr *nr, const char *state)
{
    const struct nr_edge_config *config = &nr->scenario->edge;
    bool fits = true;
    for (int i = 0; i < nr->info.envs; i++, state += SCALARS_BYTES + memory_bytes(nr)) {
        struct nr_edge edge;
        memcpy(&edge, state + offsetof(struct nr_env, edge) - SCALARS_OFFSET, sizeof edge);
        fits &=
            is_within(edge.job_count, config->on ? config->queue_cap + config->servers_per_env : 0);
        for (int ue = 0; ue < nr->ue_count; ue++) {
            fits &= ue_is_in_bounds(nr, state, ue);
        }
    }
    return fits;
}

static const char *load_env(const struct whylate_nr *nr, struct nr_env *env, const char *at)
{
    memcpy((char *)env + SCALARS_OFFSET, at, SCALARS_BYTES);
    memcpy(env->memory, at + SCALARS_BYTES, memory_bytes(nr));
    wly_nr_env_point(nr, env);
    env->outcome_count = 0;
    for (int ue = 0; ue < nr->ue_count; ue++) {
        wly_nr_forget_numbers(nr, env, ue);
    }
    return at + SCALARS_BYTES + memory_bytes(nr);
}

int whylate_nr_checkpoint_load(struct whylate_nr *nr, const void *checkpoint, size_t bytes,
                               bool strict, struct whylate_error *error)
{
    struct head head;
    if (nr->trace != NULL) {
        return wly_fail(error, "a trace cannot follow the jump to a checkpoint; end it first");
    }
    if (read_head(&head, checkpoint, bytes, error) < 0) {
        return -1;
    }
    const char *at = (const char *)checkpoint + sizeof head + head.keys_bytes;
    char keys[768];
    compare_keys(nr, at - head.keys_bytes, at, keys, sizeof keys);
    if (head.curves != curves_hash(nr)) {
        size_t used = strlen(keys);
        snprintf(keys + used, sizeof keys - used, "%sthe curves of bler_table", used ? ", " : "");
    }
    bool fits =
        head.shape == shape_hash(nr) && bytes == sizeof head + head.keys_bytes + state_bytes(nr);
    if (!fits || (strict && *keys != '\0')) {
        return wly_fail(error, "the checkpoint differs in %s; %s",
                        *keys != '\0' ? keys : "its size",
                        fits ? "make the network with its keys, or load it with strict off"
                             : "make the network with its keys");
    }
    if (!is_in_bounds(nr, at)) {
        return wly_fail(error, "the checkpoint holds an impossible state; save it again");
    }
    for (int i = 0; i < nr->info.envs; i++) {
        at = load_env(nr, &nr->envs[i], at);
        nr->envs[i].channel_changed |= *keys != '\0';
    }
    nr->scenario->seed = head.seed;
    nr->run = head.run;
    nr->info.step = head.step;
    nr->earlier_runs_ns = head.earlier_runs_ns;
    nr->has_details = head.has_details != 0;
    wly_nr_observations_lay_out(nr);
    if (*keys != '\0') {
        wly_error_set(
            error, "the checkpoint differs in %s, so the run goes on otherwise than it would have",
            keys);
    }
    return *keys != '\0';
}
