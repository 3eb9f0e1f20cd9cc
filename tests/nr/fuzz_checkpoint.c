/* The input is first loaded as it is, and then taken as changes to a true checkpoint: three bytes
 * for a place and one to add there. That must be refused, and leave the network as it was. With its
 * checksum made right again, it must be refused likewise or else load within the network's memory.
 */
#include "../../models/nr/random.h"

#include <whylate/nr.h>

#include <stdlib.h>
#include <string.h>

enum {
    CHECKSUM_AT = 16,
    CHECKED_FROM = 24,
    CHANGE_BYTES = 4
};

static struct whylate_nr *nr;
static uint8_t *saved;
static size_t saved_bytes;

static void set_up(void)
{
    static const char *const keys[][2] = {
        {"ues", "2"},       {"n_harq", "2"},           {"frame_buffer", "2"},
        {"dl", "true"},     {"ul_grant_model", "bsr"}, {"edge", "{queue_cap: 2, service_ms: 30}"},
        {"energy", "true"}, {"control_step_ms", "10"}, {"message_bytes", "100"},
        {"threads", "1"}};
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (whylate_nr_scenario_set(scenario, keys[i][0], keys[i][1], NULL) < 0) {
            abort();
        }
    }
    nr = whylate_nr_new(scenario, NULL);
    whylate_nr_scenario_free(scenario);
    for (int step = 0; step < 4; step++) {
        whylate_nr_step(nr);
    }
    saved_bytes = whylate_nr_checkpoint_bytes(nr);
    saved = malloc(saved_bytes);
    whylate_nr_checkpoint_save(nr, saved);
}

static void seal(uint8_t *checkpoint)
{
    uint64_t hash = saved_bytes - CHECKED_FROM;
    for (size_t at = CHECKED_FROM; at < saved_bytes; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, checkpoint + at,
               saved_bytes - at < sizeof word ? saved_bytes - at : sizeof word);
        hash = nr_mix(hash ^ word);
    }
    memcpy(checkpoint + CHECKSUM_AT, &hash, sizeof hash);
}

static bool loads(const uint8_t *checkpoint, size_t bytes)
{
    struct whylate_error error;
    uint64_t digest = whylate_nr_digest(nr);
    bool is_loaded = whylate_nr_checkpoint_load(nr, checkpoint, bytes, false, &error) >= 0;
    if ((whylate_nr_digest(nr) != digest && !is_loaded) ||
        whylate_nr_checkpoint_load(nr, saved, saved_bytes, true, &error) != 0) {
        abort();
    }
    return is_loaded;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (nr == NULL) {
        set_up();
    }
    loads(data, size);
    uint8_t *changed = memcpy(malloc(saved_bytes), saved, saved_bytes);
    for (; size >= CHANGE_BYTES; data += CHANGE_BYTES, size -= CHANGE_BYTES) {
        changed[(size_t)(data[0] | data[1] << 8 | data[2] << 16) % saved_bytes] += data[3];
    }
    bool is_same = memcmp(changed, saved, saved_bytes) == 0;
    if (loads(changed, saved_bytes) != is_same) {
        abort();
    }
    seal(changed);
    if (!loads(changed, saved_bytes) && is_same) {
        abort();
    }
    free(changed);
    return 0;
}
