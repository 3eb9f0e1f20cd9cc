/* Each sending thread's recent sends, chained by message id, and each channel's place in them. */
#include "import/latrec/wire.h"

/* A receiver that is further behind its sender than this is not joined. */
#define KEPT_SENDS (UINT64_C(1) << 17)

/* A channel that skips more sends than this at once has lost messages, and is not just shared. */
#define MAX_ROUTINE_SKIP 16U

struct send {
    struct wly_latrec_transfer transfer;
    uint64_t same_id_before; /* a serial, or 0 */
    bool is_contested;       /* it may have been the one that another reception was matched to */
};

/* Sends have serials from 1. */
struct sender {
    uint32_t ring;
    uint64_t count;
    uint64_t first_ns, last_ns;
    WLY_ARRAY(struct send) sends;
    struct wly_map serial_by_id;
};

struct candidate {
    struct sender *sender;
    uint64_t serial;
    struct send *send;
    bool is_established; /* the receiver has had a PDU from this sender */
    bool is_doubtful;
};

struct wly_latrec_wire {
    struct wly_latrec_pusher *pusher;
    WLY_ARRAY(struct sender *) senders;
    struct wly_map sender_by_ring;
    struct wly_map channels; /* (receiver, sender): the last serial matched << 1 | in doubt */
    WLY_ARRAY(uint64_t) last_framed_ns; /* by receiver, of its last match */
    WLY_ARRAY(struct wly_latrec_transfer) waiting;
    size_t settled;
    WLY_ARRAY(struct candidate) candidates;
    struct wly_latrec_wire_counts counts;
};

struct wly_latrec_wire *wly_latrec_wire_new(struct wly_latrec_pusher *pusher)
{
    struct wly_latrec_wire *wire = wly_allocate(1, sizeof *wire);
    wire->pusher = pusher;
    return wire;
}

/* NULL if it is no longer kept. */
static struct send *send_at(const struct sender *sender, uint64_t serial)
{
    bool is_kept = serial > 0 && serial + KEPT_SENDS > sender->count;
    return is_kept ? &sender->sends.items[(serial - 1) % KEPT_SENDS] : NULL;
}

void wly_latrec_wire_send(struct wly_latrec_wire *wire, const struct wly_latrec_transfer *send)
{
    struct sender *sender = wly_map_get_pointer(&wire->sender_by_ring, send->branch.ring, 0);
    if (!sender) {
        sender = wly_allocate(1, sizeof *sender);
        sender->ring = send->branch.ring;
        sender->first_ns = send->framed_ns;
        *WLY_APPEND(&wire->senders) = sender;
        wly_map_put(&wire->sender_by_ring, sender->ring, 0, (uintptr_t)sender);
    }
    struct send *slot = WLY_AT(&sender->sends, sender->count % KEPT_SENDS);
    uint64_t serial = ++sender->count;
    if (serial > KEPT_SENDS &&
        wly_map_get(&sender->serial_by_id, slot->transfer.message_id, 0) == serial - KEPT_SENDS) {
        wly_map_remove(&sender->serial_by_id, slot->transfer.message_id, 0);
    }
    *slot = (struct send){*send, wly_map_get(&sender->serial_by_id, send->message_id, 0), false};
    wly_map_put(&sender->serial_by_id, send->message_id, 0, serial);
    sender->last_ns = send->branch.time_ns;
}

void wly_latrec_wire_receive(struct wly_latrec_wire *wire,
                             const struct wly_latrec_transfer *reception)
{
    *WLY_APPEND(&wire->waiting) = *reception;
}

static bool fits(const struct wly_latrec_transfer *send,
                 const struct wly_latrec_transfer *reception)
{
    return send->framed_ns <= reception->branch.time_ns &&
           (send->type == reception->type || send->type == WLY_PDU_UNKNOWN);
}

/* The send of this sender that the reception most likely is. */
static struct candidate best_of(const struct wly_latrec_wire *wire, struct sender *sender,
                                const struct wly_latrec_transfer *reception)
{
    const struct wly_latrec_ring *receiver =
        wire->pusher->input->rings.items[reception->branch.ring];
    uint64_t channel = wly_map_get(&wire->channels, reception->branch.ring, sender->ring);
    uint64_t matched = channel >> 1;
    uint64_t latest = 0;
    uint64_t earliest = 0;
    uint64_t serial = wly_map_get(&sender->serial_by_id, reception->message_id, 0);
    for (const struct send *send; serial > matched && (send = send_at(sender, serial));
         serial = send->same_id_before) {
        if (latest && send->transfer.branch.time_ns < receiver->file.header.t0_mono_ns) {
            break; /* an earlier cycle, from before the receiver was there */
        }
        if (fits(&send->transfer, reception)) {
            latest = latest ? latest : serial;
            earliest = serial;
        }
        if (!matched && earliest != latest) {
            break;
        }
    }
    /* Several fit when the receiver is a whole cycle behind, or missed one. */
    bool is_behind = matched && earliest - matched <= MAX_ROUTINE_SKIP;
    bool is_next = matched && earliest == matched + 1 && !(channel & 1);
    serial = is_behind ? earliest : latest;
    return (struct candidate){sender, serial, send_at(sender, serial), matched != 0,
                              earliest != latest && !is_next};
}

static bool sizes_agree(const struct candidate *candidate,
                        const struct wly_latrec_transfer *reception)
{
    return candidate->send->transfer.bytes == reception->bytes;
}

static bool is_likelier(const struct candidate *a, const struct candidate *b,
                        const struct wly_latrec_transfer *reception)
{
    if (sizes_agree(a, reception) != sizes_agree(b, reception)) {
        return sizes_agree(a, reception);
    }
    if (a->is_established != b->is_established) {
        return a->is_established;
    }
    /* Known senders queue up in order. An unknown one's old send was for somebody else. */
    bool a_is_earlier = a->send->transfer.framed_ns < b->send->transfer.framed_ns;
    return a->is_established == a_is_earlier;
}

/* Whether `other`, which fits too, has a real chance against `best`. */
static bool is_rival(const struct candidate *other, const struct candidate *best,
                     const struct wly_latrec_transfer *reception, uint64_t last_framed_ns)
{
    if (other == best || sizes_agree(other, reception) != sizes_agree(best, reception)) {
        return false;
    }
    bool is_of_earlier_run = other->sender->last_ns < best->sender->first_ns;
    return other->is_established ||
           (!is_of_earlier_run && other->send->transfer.framed_ns >= last_framed_ns);
}

static struct candidate *gather_candidates(struct wly_latrec_wire *wire,
                                           const struct wly_latrec_transfer *reception)
{
    struct wly_latrec_ring **rings = wire->pusher->input->rings.items;
    struct candidate *best = NULL;
    wire->candidates.count = 0;
    WLY_RESERVE(&wire->candidates, wire->senders.count);
    for (size_t i = 0; i < wire->senders.count; i++) {
        struct sender *sender = wire->senders.items[i];
        /* Only acks go both ways, so a process that holds both ends may receive the other types. */
        if (reception->type == WLY_PDU_ACK &&
            rings[sender->ring]->process == rings[reception->branch.ring]->process) {
            continue;
        }
        struct candidate found = best_of(wire, sender, reception);
        if (found.send) {
            struct candidate *kept = &wire->candidates.items[wire->candidates.count++];
            *kept = found;
            best = !best || is_likelier(kept, best, reception) ? kept : best;
        }
    }
    return best;
}

static void match(struct wly_latrec_wire *wire, const struct wly_latrec_transfer *reception)
{
    const struct candidate *best = gather_candidates(wire, reception);
    if (!best) {
        wire->counts.unjoined++;
        return;
    }
    uint32_t receiver = reception->branch.ring;
    uint64_t *last_framed_ns = WLY_AT(&wire->last_framed_ns, receiver);
    bool is_ambiguous = best->is_doubtful || best->send->is_contested;
    for (size_t i = 0; i < wire->candidates.count; i++) {
        const struct candidate *other = &wire->candidates.items[i];
        if (is_rival(other, best, reception, *last_framed_ns)) {
            other->send->is_contested = is_ambiguous = true;
        }
    }
    const struct wly_latrec_transfer *send = &best->send->transfer;
    *last_framed_ns = send->framed_ns;
    wly_map_put(&wire->channels, receiver, best->sender->ring,
                best->serial << 1 | best->is_doubtful);

    struct wly_latrec_branch parent = send->branch;
    if (parent.time_ns >= reception->branch.time_ns) {
        parent.time_ns = send->framed_ns;
    }
    wly_latrec_push_link(wire->pusher, &parent, &reception->branch,
                         is_ambiguous ? WHYLATE_RECORD_AMBIGUOUS : 0);
    wire->counts.joined++;
    wire->counts.ambiguous += is_ambiguous;
}

uint64_t wly_latrec_wire_settle(struct wly_latrec_wire *wire, uint64_t until_ns)
{
    struct wly_latrec_transfer *waiting = wire->waiting.items;
    while (wire->settled < wire->waiting.count &&
           (waiting[wire->settled].branch.time_ns < until_ns || until_ns == UINT64_MAX)) {
        match(wire, &waiting[wire->settled++]);
    }
    if (wire->settled > wire->waiting.count / 2) {
        wire->waiting.count -= wire->settled;
        memmove(waiting, waiting + wire->settled, wire->waiting.count * sizeof *waiting);
        wire->settled = 0;
    }
    return wire->settled < wire->waiting.count ? waiting[wire->settled].branch.time_ns : UINT64_MAX;
}

struct wly_latrec_wire_counts wly_latrec_wire_counts(const struct wly_latrec_wire *wire)
{
    return wire->counts;
}

void wly_latrec_wire_free(struct wly_latrec_wire *wire)
{
    for (size_t i = 0; i < wire->senders.count; i++) {
        free(wire->senders.items[i]->sends.items);
        wly_map_free(&wire->senders.items[i]->serial_by_id);
        free(wire->senders.items[i]);
    }
    free(wire->senders.items);
    wly_map_free(&wire->sender_by_ring);
    wly_map_free(&wire->channels);
    free(wire->last_framed_ns.items);
    free(wire->waiting.items);
    free(wire->candidates.items);
    free(wire);
}
