/* Which .latrec files one process wrote. They do not say, so their stamps have to.
 *
 * Work that one thread hands to another under a process-wide key (ENQUEUE to DEQUEUE, say) is a
 * vote for one process. A counter value that two rings both drew proves two. Rings are united in
 * the order of their votes; one that shows neither goes with the ring that was flushed with it.
 */
#include "base/map.h"
#include "import/latrec/input.h"

#define BUCKETS 8192U
#define WAYS 4U
#define SURE_VOTE (UINT64_C(1) << 32) /* below it, votes that chose the nearest of several */
#define SAME_FLUSH_NS 20000U          /* one exit handler flushes a process's rings in a row */
#define BATCH_RECORDS 1024
#define ENOUGH_RECORDS 16384U /* of each ring */

enum topic {
    TOPIC_DRAWN = 1, /* the process's counter */
    TOPIC_DEQUEUED,
    TOPIC_SOURCE,
    TOPIC_REPORT,
    TOPIC_SESSION,
    TOPIC_CONTROL,
    TOPIC_INSTALLED,
    TOPIC_DELIVERED,
    TOPIC_ENQUEUED /* plus the PDU type */
};

/* Only recent offers are remembered, which is enough for a vote. */
struct offer {
    uint64_t key, time_ns;
    uint32_t topic, ring;
};

struct traits {
    uint64_t records_wanted;
    bool receives, consumes, is_ran, is_dapp;
    bool is_tied; /* by votes */
};

struct inference {
    struct wly_latrec_input *input;
    struct offer (*offers)[WAYS];
    struct wly_map votes, conflicts; /* by pair of rings */
    struct traits *traits;
};

static struct offer *bucket_of(const struct inference *inference, uint32_t topic, uint64_t key)
{
    return inference->offers[(key + topic * 487U) % BUCKETS];
}

static void offer(struct inference *inference, uint32_t topic, uint64_t key,
                  const struct wly_latrec_record *record)
{
    struct offer *bucket = bucket_of(inference, topic, key);
    struct offer *oldest = bucket;
    for (struct offer *way = bucket; way < bucket + WAYS; way++) {
        if (way->ring == record->ring && way->topic == topic) {
            oldest = way;
            break;
        }
        oldest = way->time_ns < oldest->time_ns ? way : oldest;
    }
    *oldest = (struct offer){key, record->time_ns, topic, record->ring};
}

static void add_to_pair(struct wly_map *pairs, uint32_t a, uint32_t b, uint64_t amount)
{
    uint32_t low = WLY_MIN(a, b);
    uint32_t high = WLY_MAX(a, b);
    wly_map_put(pairs, low, high, wly_map_get(pairs, low, high) + amount);
}

static void claim(struct inference *inference, uint32_t topic, uint64_t key,
                  const struct wly_latrec_record *record)
{
    struct offer *bucket = bucket_of(inference, topic, key);
    struct offer *nearest = NULL;
    unsigned count = 0;
    for (struct offer *way = bucket; way < bucket + WAYS; way++) {
        if (way->topic != topic || way->key != key) {
            continue;
        }
        if (way->ring == record->ring) {
            *way = (struct offer){0};
            return;
        }
        nearest = !nearest || way->time_ns > nearest->time_ns ? way : nearest;
        count++;
    }
    if (nearest) {
        add_to_pair(&inference->votes, nearest->ring, record->ring, count == 1 ? SURE_VOTE : 1);
    }
    if (count == 1) {
        *nearest = (struct offer){0};
    }
}

/* For a value that a process has only once. */
static void draw(struct inference *inference, uint32_t topic,
                 const struct wly_latrec_record *record)
{
    const struct offer *bucket = bucket_of(inference, topic, record->seq);
    for (const struct offer *way = bucket; way < bucket + WAYS; way++) {
        if (way->topic == topic && way->key == record->seq && way->ring != record->ring) {
            add_to_pair(&inference->conflicts, way->ring, record->ring, 1);
        }
    }
    offer(inference, topic, record->seq, record);
}

/* The stages of the library: its queues and its counter. */
static void observe_library(struct inference *inference, const struct wly_latrec_record *record)
{
    struct traits *traits = &inference->traits[record->ring];
    switch (record->stage) {
    case LATREC_ENQUEUE:
        draw(inference, TOPIC_DRAWN, record);
        offer(inference, TOPIC_ENQUEUED + (uint8_t)record->aux2, record->seq, record);
        break;
    case LATREC_DEQUEUE:
        if (wly_latrec_dequeues_controls(inference->input->rings.items[record->ring])) {
            claim(inference, TOPIC_CONTROL, record->seq, record);
        } else {
            draw(inference, TOPIC_DEQUEUED, record);
            claim(inference, TOPIC_ENQUEUED + (uint8_t)record->aux2, record->seq, record);
        }
        break;
    case LATREC_RECV:
        traits->receives = traits->consumes = true;
        draw(inference, TOPIC_DRAWN, record);
        break;
    case LATREC_DECODE_E3AP_DONE:
        traits->is_dapp |= record->aux2 == WLY_PDU_INDICATION;
        if (record->aux2 == WLY_PDU_DAPP_CONTROL) {
            traits->is_ran = true;
            offer(inference, TOPIC_CONTROL, record->aux, record);
        }
        break;
    case LATREC_REPORT_QUEUED:
        offer(inference, TOPIC_REPORT, record->seq, record);
        break;
    case LATREC_REPORT_DONE:
        claim(inference, TOPIC_REPORT, record->seq, record);
        break;
    case LATREC_SESSION_QUEUED:
        offer(inference, TOPIC_SESSION, record->seq, record);
        break;
    case LATREC_SESSION_POLLED:
        claim(inference, TOPIC_SESSION, record->seq, record);
        break;
    default:
        break;
    }
}

static void observe(struct inference *inference, const struct wly_latrec_record *record)
{
    struct traits *traits = &inference->traits[record->ring];
    switch (record->stage) {
    case LATREC_RECORD_BEGIN:
        traits->is_ran = true;
        offer(inference, TOPIC_SOURCE, record->seq, record);
        break;
    case LATREC_PROCESS_BEGIN:
    case LATREC_ENCODE_E3SM_BEGIN:
    case LATREC_EMIT_ENTER:
        if (!traits->consumes) {
            bool is_emit = record->stage == LATREC_EMIT_ENTER;
            claim(inference, TOPIC_SOURCE, is_emit ? record->aux : record->seq, record);
        }
        break;
    case LATREC_APPLY_CONTROL_DONE:
        claim(inference, TOPIC_CONTROL, record->seq, record);
        offer(inference, TOPIC_INSTALLED, record->seq, record);
        break;
    case LATREC_LIVE_ON_AIR:
        claim(inference, TOPIC_INSTALLED, record->seq, record);
        break;
    case LATREC_DELIVER_BEGIN:
        offer(inference, TOPIC_DELIVERED, record->seq, record);
        break;
    case LATREC_DECODE_E3SM_BEGIN:
    case LATREC_PROCESS_DONE:
        traits->consumes = true;
        if (!traits->receives) {
            claim(inference, TOPIC_DELIVERED, record->seq, record);
        }
        break;
    default:
        observe_library(inference, record);
        break;
    }
}

/* Reads until each ring has shown enough. A ring of load samples is sparse, and has no votes. */
static void gather_votes(struct inference *inference)
{
    struct wly_latrec_input *input = inference->input;
    uint64_t wanted = 0;
    for (size_t ring = 0; ring < input->rings.count; ring++) {
        const struct wly_latrec_file *file = &input->rings.items[ring]->file;
        if (file->valid > 0 && file->slots[0].packed >> 56 != LATREC_CONTEXT) {
            wanted += inference->traits[ring].records_wanted = WLY_MIN(file->valid, ENOUGH_RECORDS);
        }
    }
    struct wly_latrec_record records[BATCH_RECORDS];
    size_t count;
    wly_latrec_begin_pass(input, &(struct wly_latrec_pass){.files_only = true}, NULL);
    while (wanted > 0 && wly_latrec_read(input, records, BATCH_RECORDS, &count, NULL) > 0) {
        for (size_t i = 0; i < count; i++) {
            struct traits *traits = &inference->traits[records[i].ring];
            if (traits->records_wanted > 0) {
                traits->records_wanted--;
                wanted--;
            }
            observe(inference, &records[i]);
        }
    }
}

/* Returns false if the two rings' processes are known to differ. */
static bool unite(struct inference *inference, uint32_t a, uint32_t b)
{
    struct wly_latrec_ring **rings = inference->input->rings.items;
    uint32_t kept = WLY_MIN(rings[a]->process, rings[b]->process);
    uint32_t gone = WLY_MAX(rings[a]->process, rings[b]->process);
    for (size_t i = 0; kept != gone && i < inference->conflicts.capacity; i++) {
        const struct wly_map_slot *pair = &inference->conflicts.slots[i];
        uint32_t one = rings[pair->key]->process;
        uint32_t other = rings[pair->subkey]->process;
        if (pair->value && WLY_MIN(one, other) == kept && WLY_MAX(one, other) == gone) {
            return false;
        }
    }
    for (size_t i = gone; i < inference->input->rings.count; i++) {
        rings[i]->process = rings[i]->process == gone ? kept : rings[i]->process;
    }
    return true;
}

static int most_votes_first(const void *left, const void *right)
{
    const struct wly_map_slot *a = left;
    const struct wly_map_slot *b = right;
    return a->value != b->value ? WLY_COMPARE(b->value, a->value)
           : a->key != b->key   ? WLY_COMPARE(a->key, b->key)
                                : WLY_COMPARE(a->subkey, b->subkey);
}

/* A ring is doubtful if no vote for its process was sure, or if a pairing that had to be turned
 * down had half as many votes. This uses up the map of votes. */
static void count_votes(struct inference *inference)
{
    struct wly_latrec_ring **rings = inference->input->rings.items;
    struct wly_map *votes = &inference->votes;
    if (votes->count == 0) {
        return;
    }
    uint64_t *best = wly_allocate(inference->input->rings.count, sizeof *best);
    qsort(votes->slots, votes->capacity, sizeof *votes->slots, most_votes_first);
    for (const struct wly_map_slot *pair = votes->slots; pair < votes->slots + votes->count;
         pair++) {
        bool united = unite(inference, pair->key, pair->subkey);
        const uint64_t ends[] = {pair->key, pair->subkey};
        for (const uint64_t *ring = ends; ring < ends + 2; ring++) {
            if (united && !best[*ring]) {
                best[*ring] = pair->value;
                inference->traits[*ring].is_tied = true;
                rings[*ring]->process_is_doubtful = pair->value < SURE_VOTE;
            } else if (!united && best[*ring] && pair->value >= best[*ring] / 2) {
                rings[*ring]->process_is_doubtful = true;
            }
        }
    }
    free(best);
}

static uint64_t flush_distance_ns(const struct wly_latrec_ring *a, const struct wly_latrec_ring *b)
{
    const struct wly_latrec_header *one = &a->file.header;
    const struct wly_latrec_header *other = &b->file.header;
    if (one->t1_mono_ns <= one->t0_mono_ns || other->t1_mono_ns <= other->t0_mono_ns) {
        return UINT64_MAX;
    }
    return WLY_MAX(one->t1_mono_ns, other->t1_mono_ns) -
           WLY_MIN(one->t1_mono_ns, other->t1_mono_ns);
}

static void unite_by_flush_time(struct inference *inference)
{
    struct wly_latrec_ring **rings = inference->input->rings.items;
    size_t count = inference->input->rings.count;
    for (size_t ring = 0; ring < count; ring++) {
        size_t nearest = ring;
        uint64_t nearest_ns = SAME_FLUSH_NS;
        for (size_t other = 0; !inference->traits[ring].is_tied && other < count; other++) {
            uint64_t distance_ns = flush_distance_ns(rings[ring], rings[other]);
            if (other != ring && distance_ns < nearest_ns) {
                nearest = other;
                nearest_ns = distance_ns;
            }
        }
        if (nearest != ring) {
            unite(inference, ring, nearest);
        }
    }
}

/* "ran1", "dapp1", "dapp2" and so on, by what the process does. */
static void name_processes(struct inference *inference)
{
    static const char *const kinds[] = {"process", "dapp", "ran"};
    struct wly_latrec_ring **rings = inference->input->rings.items;
    size_t count = inference->input->rings.count;
    unsigned numbers[WLY_COUNT_OF(kinds)] = {0};
    for (size_t ring = 0; ring < count; ring++) {
        inference->traits[rings[ring]->process].is_ran |= inference->traits[ring].is_ran;
        inference->traits[rings[ring]->process].is_dapp |= inference->traits[ring].is_dapp;
    }
    for (size_t ring = 0; ring < count; ring++) {
        const struct traits *traits = &inference->traits[ring];
        unsigned kind = traits->is_dapp ? 1 : traits->is_ran ? 2 : 0;
        if (rings[ring]->stream) {
            continue;
        }
        rings[ring]->process_name = rings[ring]->process == ring
                                        ? wly_format_text("%s%u", kinds[kind], ++numbers[kind])
                                        : wly_copy_text(rings[rings[ring]->process]->process_name);
    }
}

void wly_latrec_infer_processes(struct wly_latrec_input *input)
{
    struct inference inference = {.input = input,
                                  .offers = wly_allocate(BUCKETS, sizeof *inference.offers),
                                  .traits =
                                      wly_allocate(input->rings.count, sizeof(struct traits))};
    gather_votes(&inference);
    count_votes(&inference);
    unite_by_flush_time(&inference);
    name_processes(&inference);
    wly_map_free(&inference.votes);
    wly_map_free(&inference.conflicts);
    free(inference.offers);
    free(inference.traits);
}
