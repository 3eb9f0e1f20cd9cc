/* The RAN's process: the radio, the slot handler, and the receiver of controls. */
#include <errno.h>

#include "endpoint.h"
#include "slot_trace.h"

#define SLOTS_PER_FRAME 20U
#define FRAMES 1024U
#define TIME_BUCKET_NS 20U
#define TIME_BUCKETS 50000U

struct controller {
    const struct settings *settings;
    struct grid_rows *rows;
    struct grid grid;
    struct endpoint endpoint;
    struct queue slots;
    pthread_barrier_t started;
    uint64_t installs; /* since the last slot: their number << 16 | the last one's message id */
    unsigned blocked_prb;
    bool is_released;
    uint64_t handled, skipped, controls;
    uint32_t handler_times[TIME_BUCKETS];
};

static uint64_t key_of(uint64_t slot)
{
    return slot / SLOTS_PER_FRAME % FRAMES << 16 | slot % SLOTS_PER_FRAME;
}

static void sleep_until(uint64_t time_ns)
{
    struct timespec time = {(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {
    }
}

static void put_controls_on_air(struct controller *controller, uint64_t slot)
{
    uint64_t installs = __atomic_exchange_n(&controller->installs, 0, __ATOMIC_ACQUIRE);
    if (installs) {
        latrec_tstamp(installs & UINT16_MAX, LATREC_LIVE_ON_AIR, key_of(slot), installs >> 16);
    }
}

static void capture_slot(struct controller *controller, uint64_t number)
{
    struct slot slot = {.number = number, .key = key_of(number), .grid_bytes = sizeof(struct grid)};
    slot.hook_ns = latrec_now_ns();
    grid_move_interferer(&controller->grid, number);
    slot.entry_ns = latrec_now_ns();
    grid_convert(&controller->grid, controller->rows, number);
    slot.submit_ns = latrec_now_ns();
    if (!queue_push(&controller->slots, &slot)) {
        latrec_tstamp_at(number, LATREC_RECORD_BEGIN, slot.key, slot.entry_ns, slot.hook_ns);
        latrec_tstamp(number, LATREC_SKIPPED, 0, LATREC_SKIP_RANGES_LOST);
    }
}

/* The clock goes on after the last slot, so that the last controls still get on air. */
static void *run_radio(void *argument)
{
    struct controller *controller = argument;
    latrec_tls_open_as("e3controller.prb_block_gnb");
    pthread_barrier_wait(&controller->started);
    uint64_t start_ns = latrec_now_ns();
    bool is_released = false;
    for (uint64_t slot = 1; !is_released; slot++) {
        sleep_until(start_ns + slot * SLOT_NS);
        is_released = __atomic_load_n(&controller->is_released, __ATOMIC_ACQUIRE);
        put_controls_on_air(controller, slot);
        if (slot <= controller->settings->slots && !is_interrupted) {
            capture_slot(controller, slot);
        } else {
            queue_close(&controller->slots);
        }
    }
    return NULL;
}

/* Returns the payload's size, or 0 on failure. */
static size_t encode_indication(const struct settings *settings, const struct slot *slot,
                                char payload[PAYLOAD_BYTES])
{
    stall_if_planted(settings, STALL_ENCODE, slot->number);
    if (settings->skip_every && slot->number % settings->skip_every == 0) {
        return 0;
    }
    return (size_t)snprintf(
        payload, PAYLOAD_BYTES,
        "{\"seq\":%" PRIu64 ",\"sfn\":%u,\"slot\":%u,\"prbs\":%u,\"symbols\":%u}", slot->number,
        (unsigned)(slot->key >> 16), (unsigned)(slot->key & UINT16_MAX), GRID_PRBS, GRID_SYMBOLS);
}

static void handle_slot(struct controller *controller, const struct slot *slot,
                        struct slot_csv *csv)
{
    struct pdu pdu = {.type = PDU_INDICATION, .slot = slot->number};
    trace_slot_begin(slot);
    csv_slot_begin(csv);
    size_t payload_bytes = encode_indication(controller->settings, slot, pdu.payload);
    if (payload_bytes == 0) {
        latrec_tstamp(slot->number, LATREC_SKIPPED, 0, LATREC_SKIP_ENCODE);
        controller->skipped++;
        return;
    }
    trace_slot_encoded(slot, payload_bytes);
    csv_slot_encoded(csv);
    for (pdu.dapp = 1; pdu.dapp <= DAPP_COUNT; pdu.dapp++) {
        endpoint_emit(&controller->endpoint, &pdu);
    }
    trace_slot_end(slot, DAPP_COUNT);
    csv_slot_end(csv, slot, payload_bytes, DAPP_COUNT);
}

static void handle_slots(struct controller *controller)
{
    const char *csv_path = controller->settings->csv_path;
    struct slot_csv csv = {.file = csv_path ? fopen(csv_path, "w") : NULL};
    if (csv_path && (!csv.file || fputs(SLOT_CSV_HEADER, csv.file) < 0)) {
        fail(csv_path);
    }
    pthread_barrier_wait(&controller->started);
    struct slot slot;
    while (queue_pop(&controller->slots, &slot)) {
        slot.poll_ns = latrec_now_ns();
        handle_slot(controller, &slot, &csv);
        uint64_t bucket = (latrec_now_ns() - slot.poll_ns) / TIME_BUCKET_NS;
        controller->handler_times[bucket < TIME_BUCKETS ? bucket : TIME_BUCKETS - 1]++;
        controller->handled++;
    }
    if (csv.file && fclose(csv.file) != 0) {
        fail(csv_path);
    }
}

static void apply_control(struct controller *controller, const struct pdu *control)
{
    latrec_tstamp(control->message_id, LATREC_DECODE_E3SM_BEGIN, strlen(control->payload),
                  PDU_CONTROL);
    const char *value = strchr(control->payload, ':');
    controller->blocked_prb = value ? (unsigned)strtoul(value + 1, NULL, 10) : 0;
    latrec_tstamp(control->message_id, LATREC_DECODE_E3SM_DONE, 1, PDU_CONTROL);

    /* Stamped first, since the radio may use the control the moment that it is installed. */
    latrec_tstamp(control->message_id, LATREC_APPLY_CONTROL_DONE, 1, 0);
    uint64_t before = __atomic_load_n(&controller->installs, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&controller->installs, &before,
                                        ((before >> 16) + 1) << 16 | control->message_id, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
    controller->controls++;

    struct pdu ack = {.type = PDU_ACK, .dapp = control->dapp};
    snprintf(ack.payload, sizeof ack.payload, "%u", control->message_id);
    endpoint_emit(&controller->endpoint, &ack);
    latrec_tstamp(control->message_id, LATREC_ACK_SENT, 0, 0);
}

static void *run_receiver(void *argument)
{
    struct controller *controller = argument;
    latrec_tls_open_as("libe3.inbound");
    pthread_barrier_wait(&controller->started);
    for (unsigned released = 0; released < DAPP_COUNT;) {
        struct pdu pdu;
        endpoint_receive(&controller->endpoint, &pdu);
        if (pdu.type == PDU_CONTROL) {
            apply_control(controller, &pdu);
        }
        released += pdu.type == PDU_RELEASE;
    }
    __atomic_store_n(&controller->is_released, true, __ATOMIC_RELEASE);
    return NULL;
}

static unsigned handler_percentile_ns(const struct controller *controller, unsigned percent)
{
    uint64_t counted = 0;
    unsigned bucket = 0;
    while ((counted += controller->handler_times[bucket]) * 100 < controller->handled * percent) {
        bucket++;
    }
    return bucket * TIME_BUCKET_NS;
}

/* To end, each dApp answers a first release after its last control, and leaves at a second. */
void run_controller(const struct settings *settings, struct grid_rows *rows)
{
    static struct controller controller;
    controller.settings = settings;
    controller.rows = rows;
    grid_fill_with_noise(&controller.grid);
    queue_init(&controller.slots, sizeof(struct slot));
    pthread_barrier_init(&controller.started, NULL, 3);
    latrec_tls_open_as("e3controller.l1_kpm");
    endpoint_open(&controller.endpoint, settings, true);

    pthread_t radio;
    pthread_t receiver;
    start_thread(&radio, run_radio, &controller);
    start_thread(&receiver, run_receiver, &controller);
    handle_slots(&controller);
    endpoint_emit(&controller.endpoint, &(struct pdu){.type = PDU_RELEASE});
    pthread_join(receiver, NULL);
    pthread_join(radio, NULL);
    endpoint_emit(&controller.endpoint, &(struct pdu){.type = PDU_RELEASE});
    endpoint_close(&controller.endpoint);
    queue_destroy(&controller.slots);

    printf("{\"slots\": %" PRIu64 ", \"skipped\": %" PRIu64 ", \"controls\": %" PRIu64
           ", \"blocked_prb\": %u, \"handler_p50_ns\": %u, \"handler_p99_ns\": %u}\n",
           controller.handled, controller.skipped, controller.controls, controller.blocked_prb,
           handler_percentile_ns(&controller, 50), handler_percentile_ns(&controller, 99));
}
