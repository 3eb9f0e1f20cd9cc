/* make_rings DIRECTORY SLOTS: the .latrec files of a RAN that sends each slot to two dApps, as
 * input for the conversion benchmark. A slot is 35 records in four rings. */
#include <libe3/latrec.h>

#define SLOT_NS 500000U
#define INDICATION 5
#define DAPPS 2U

struct ring {
    FILE *file;
    latrec_hdr header;
    uint64_t time_ns;
};

static void open_ring(struct ring *ring, const char *name)
{
    char path[sizeof ring->header.name + sizeof ".latrec"];
    snprintf(path, sizeof path, "%s.latrec", name);
    *ring = (struct ring){.file = fopen(path, "w"),
                          .header = {LATREC_MAGIC, LATREC_VERSION, .entries = 1,
                                     .t0_mono_ns = latrec_now_ns(), .t0_real_ns = latrec_real_ns(),
                                     .rec_size = sizeof(latrec_rec)}};
    snprintf(ring->header.name, sizeof ring->header.name, "%s", name);
    if (!ring->file || fseek(ring->file, LATREC_HDR_LEN, SEEK_SET) != 0) {
        perror(path);
        exit(1);
    }
}

/* Steps vary, so that the rings interleave differently in each slot. */
static void stamp(struct ring *ring, uint64_t seq, uint8_t stage, uint64_t aux, uint64_t aux2)
{
    static uint32_t random = 1;
    random = random * 1664525U + 1013904223U;
    ring->time_ns += 500 + (random >> 19);
    latrec_rec record = {(uint64_t)stage << 56 | seq, ring->time_ns, aux, aux2};
    fwrite(&record, sizeof record, 1, ring->file);
    ring->header.rec_count++;
}

static void close_ring(struct ring *ring)
{
    latrec_hdr *header = &ring->header;
    while (header->entries < header->rec_count) {
        header->entries *= 2;
    }
    header->t1_mono_ns = ring->time_ns;
    header->t1_real_ns = header->t0_real_ns + ring->time_ns - header->t0_mono_ns;
    off_t bytes = (off_t)(LATREC_HDR_LEN + header->entries * sizeof(latrec_rec));
    if (fseek(ring->file, 0, SEEK_SET) != 0 || fwrite(header, sizeof *header, 1, ring->file) != 1 ||
        ftruncate(fileno(ring->file), bytes) != 0 || fclose(ring->file) != 0) {
        perror(header->name);
        exit(1);
    }
}

static void wait_for(struct ring *ring, const struct ring *other)
{
    ring->time_ns = ring->time_ns > other->time_ns ? ring->time_ns : other->time_ns;
}

static void receive(struct ring *dapp, uint64_t seq, uint64_t message_id, int is_addressee)
{
    stamp(dapp, seq, LATREC_RECV, 61, 0);
    stamp(dapp, seq, LATREC_DECODE_E3AP_DONE, message_id, INDICATION);
    if (!is_addressee) {
        stamp(dapp, seq, LATREC_DROP, 0, LATREC_DROP_FILTERED);
        return;
    }
    stamp(dapp, seq, LATREC_DELIVER_BEGIN, 0, 0);
    stamp(dapp, seq, LATREC_DECODE_E3SM_BEGIN, 57, INDICATION);
    stamp(dapp, seq, LATREC_DECODE_E3SM_DONE, 273, INDICATION);
    stamp(dapp, seq, LATREC_PROCESS_DONE, 0, 0);
    stamp(dapp, seq, LATREC_DELIVER_DONE, 0, 0);
}

static void run_slot(struct ring *source, struct ring *sender, struct ring *dapps, uint64_t slot)
{
    source->time_ns = source->header.t0_mono_ns + slot * SLOT_NS;
    stamp(source, slot, LATREC_RECORD_BEGIN, slot / 20 % 1024 << 16 | slot % 20,
          source->time_ns + 9000);
    source->time_ns += 60000;
    stamp(source, slot, LATREC_PROCESS_BEGIN, source->time_ns + 9000, 733824);
    source->time_ns += 9000;
    stamp(source, slot, LATREC_ENCODE_E3SM_BEGIN, 733824, INDICATION);
    stamp(source, slot, LATREC_ENCODE_E3SM_DONE, 57, INDICATION);
    for (unsigned addressee = 0; addressee < DAPPS; addressee++) {
        uint64_t seq = (slot - 1) * DAPPS + addressee + 1;
        uint64_t message_id = (seq - 1) % 1000 + 1;
        stamp(source, seq, LATREC_EMIT_ENTER, slot, 2);
        stamp(source, seq, LATREC_ENQUEUE, 0, INDICATION);
        wait_for(sender, source);
        stamp(sender, seq, LATREC_DEQUEUE, 0, INDICATION);
        stamp(sender, seq, LATREC_ENCODE_E3AP_DONE, 61, 0);
        for (unsigned dapp = 0; dapp < DAPPS; dapp++) {
            wait_for(&dapps[dapp], sender);
            receive(&dapps[dapp], seq, message_id, dapp == addressee);
        }
        stamp(sender, seq, LATREC_SEND_DONE, message_id, 0);
    }
    stamp(source, slot, LATREC_WAIT_ENTER, DAPPS, 0);
}

int main(int count, char **arguments)
{
    static const char *const names[] = {"e3controller.l1_kpm.1", "libe3.outbound.2",
                                        "libe3.inbound.3", "libe3.inbound.4"};
    static struct ring rings[2 + DAPPS];
    if (count != 3 || mkdir(arguments[1], 0755) != 0 || chdir(arguments[1]) != 0) {
        fputs("usage: make_rings NEW-DIRECTORY SLOTS\n", stderr);
        return 2;
    }
    for (unsigned i = 0; i < 2 + DAPPS; i++) {
        open_ring(&rings[i], names[i]);
    }
    for (uint64_t slot = 1; slot <= strtoull(arguments[2], NULL, 10); slot++) {
        run_slot(&rings[0], &rings[1], &rings[2], slot);
    }
    for (unsigned i = 0; i < 2 + DAPPS; i++) {
        close_ring(&rings[i]);
    }
    return 0;
}
