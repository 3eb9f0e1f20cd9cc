/* From pairs to channels, now that the scan has shown which wires move, and which are copies. */
#include "base/error.h"
#include "import/vcd/doubt.h"
#include "import/vcd/waveform.h"

/* Wires that are only set once, as at a reset, are alike by chance. */
#define LEAST_CHANGES_ALIKE 4U

const char *wly_waveform_keep(struct wly_waveform *waveform, char *text)
{
    const uint32_t number = wly_names_add(&waveform->texts, text);
    free(text);
    return waveform->texts.texts.items[number];
}

void wly_vcd_watch(struct wly_vcd_watchers *watchers, uint32_t signal, uint32_t channel)
{
    if (signal != WLY_VCD_NONE) {
        *WLY_APPEND(&watchers[signal].channels) = channel;
    }
}

void wly_vcd_watchers_free(struct wly_vcd_watchers *watchers, size_t signal_count)
{
    for (size_t i = 0; watchers && i < signal_count; i++) {
        free(watchers[i].channels.items);
    }
    free(watchers);
}

static bool is_ever_set(const struct wly_vcd_changes *changes, struct wly_vcd_bits bits)
{
    const struct wly_vcd_signal *signal = &changes->signals.items[bits.signal];
    return ((bits.is_inverted ? signal->ever_clear : signal->ever_set) >> bits.shift) & 1;
}

static uint64_t shape_of(const struct wly_vcd_changes *changes, struct wly_vcd_bits bits)
{
    if (bits.signal == WLY_VCD_NONE) {
        return 0;
    }
    const struct wly_vcd_signal *signal = &changes->signals.items[bits.signal];
    const uint64_t shape = signal->bit_shapes && bits.width == 1 ? signal->bit_shapes[bits.shift]
                                                                 : signal->shape + bits.shift;
    return shape * 2 + bits.is_inverted;
}

/* valid_in may go with ready_in or with ready_out. A valid falls only after a transfer, so the
 * right ready is the one that was low at fewer of its falls. */
static int choose_readies(struct wly_waveform *waveform, struct whylate_error *error)
{
    struct wly_vcd_changes *changes = &waveform->changes;
    struct wly_vcd_watchers *watchers = wly_allocate(changes->signals.count, sizeof *watchers);
    int64_t *leads = wly_allocate(waveform->pairs.count, sizeof *leads);
    int status = 0;
    for (uint32_t i = 0; i < waveform->pairs.count; i++) {
        if (waveform->pairs.items[i].other_ready.signal != WLY_VCD_NONE) {
            wly_vcd_watch(watchers, waveform->pairs.items[i].valid.signal, i);
            status = 1;
        }
    }
    wly_vcd_replay_begin(changes);
    while (status > 0 && (status = wly_vcd_replay_step(changes, error)) > 0) {
        for (size_t i = 0; i < changes->changed.count; i++) {
            const uint32_t signal = changes->changed.items[i];
            for (size_t k = 0; k < watchers[signal].channels.count; k++) {
                const uint32_t number = watchers[signal].channels.items[k];
                const struct wly_vcd_pair *pair = &waveform->pairs.items[number];
                if (wly_vcd_sample(changes, pair->valid, 0) &&
                    !wly_vcd_cut(pair->valid, changes->signals.items[signal].value)) {
                    leads[number] += (int64_t)wly_vcd_sample(changes, pair->other_ready, 0) -
                                     (int64_t)wly_vcd_sample(changes, pair->ready, 0);
                }
            }
        }
    }
    for (size_t i = 0; i < waveform->pairs.count; i++) {
        struct wly_vcd_pair *pair = &waveform->pairs.items[i];
        if (leads[i] > 0) {
            pair->ready = pair->other_ready;
        } else if (leads[i] == 0 && pair->other_ready.signal != WLY_VCD_NONE &&
                   is_ever_set(changes, pair->valid) &&
                   shape_of(changes, pair->ready) != shape_of(changes, pair->other_ready)) {
            wly_vcd_doubt(waveform->source, "guessed_ready", WHYLATE_SEVERITY_SERIOUS,
                          wly_format_text("Two signals could be the ready of %s", pair->name),
                          "Name it with --signals");
        }
    }
    free(leads);
    wly_vcd_watchers_free(watchers, changes->signals.count);
    return status;
}

static bool is_same_wire(struct wly_vcd_bits a, struct wly_vcd_bits b)
{
    return a.signal == b.signal && a.shift == b.shift;
}

/* Equal changes alone prove nothing: two cores may run in step. The pair must be the same signals,
 * or a port of a scope inside one that has the channel, and not its second in that scope. */
static bool belongs_to(const struct wly_waveform *waveform, const struct wly_vcd_pair *pair,
                       const struct wly_vcd_channel *channel)
{
    if (pair->part && pair->part != channel->pair.part) {
        return false; /* but a FIFO on an AXI channel has plain names for it */
    }
    bool is_inside = false;
    for (size_t i = 0; i < channel->pairs.count; i++) {
        const struct wly_vcd_pair *known = &waveform->pairs.items[channel->pairs.items[i]];
        if (is_same_wire(known->valid, pair->valid) && is_same_wire(known->ready, pair->ready)) {
            return true;
        }
        if (known->scope == pair->scope) {
            return false;
        }
        is_inside |= wly_vcd_is_within(&waveform->design, pair->scope, known->scope);
    }
    return is_inside;
}

/* The wires between two modules may be missing from the dump, or have other names. An output and an
 * input are then taken for the two ends of a channel, unless their payloads differ. */
static bool is_other_end(const struct wly_waveform *waveform, const struct wly_vcd_pair *pair,
                         const struct wly_vcd_channel *channel)
{
    const struct wly_vcd_signal *signals = waveform->changes.signals.items;
    const struct wly_vcd_bits payload = channel->pair.payload;
    bool is =
        pair->part == channel->pair.part && pair->direction != WLY_UNDIRECTED &&
        signals[pair->valid.signal].change_count +
                (pair->ready.signal == WLY_VCD_NONE ? 0
                                                    : signals[pair->ready.signal].change_count) >=
            LEAST_CHANGES_ALIKE &&
        (payload.signal == WLY_VCD_NONE || pair->payload.signal == WLY_VCD_NONE ||
         payload.width != pair->payload.width ||
         shape_of(&waveform->changes, payload) == shape_of(&waveform->changes, pair->payload));
    for (size_t i = 0; is && i < channel->pairs.count; i++) {
        const struct wly_vcd_pair *known = &waveform->pairs.items[channel->pairs.items[i]];
        is = known->direction != WLY_UNDIRECTED && known->direction != pair->direction &&
             known->scope != pair->scope;
    }
    return is;
}

static void add_pair(struct wly_vcd_channel *channel, uint32_t number, struct wly_vcd_pair *pair)
{
    struct wly_vcd_bits *const own[] = {&channel->pair.id, &channel->pair.last, &channel->pair.data,
                                        &channel->pair.payload};
    const struct wly_vcd_bits others[] = {pair->id, pair->last, pair->data, pair->payload};
    const bool adds = !channel->pair.is_given && pair->part == channel->pair.part;
    for (size_t i = 0; i < WLY_COUNT_OF(own) && adds; i++) {
        *own[i] = own[i]->signal == WLY_VCD_NONE ? others[i] : *own[i];
    }
    channel->pair.data_name = channel->pair.data_name ? channel->pair.data_name : pair->data_name;
    *WLY_APPEND(&channel->pairs) = number;
}

struct merging {
    struct wly_map latest_alike; /* channels plus 1, by the shapes of their wires */
    WLY_ARRAY(uint32_t) earlier_alike;
    struct wly_map given; /* by their valids */
};

static void merge_pair(struct wly_waveform *waveform, struct merging *merging, uint32_t number)
{
    struct wly_vcd_pair *pair = &waveform->pairs.items[number];
    const uint64_t key = shape_of(&waveform->changes, pair->valid);
    const uint64_t subkey = shape_of(&waveform->changes, pair->ready);
    const uint32_t latest = (uint32_t)wly_map_get(&merging->latest_alike, key, subkey);
    uint32_t found = (uint32_t)wly_map_get(&merging->given, pair->valid.signal, pair->valid.shift);
    for (uint32_t at = latest; at && !found; at = merging->earlier_alike.items[at - 1]) {
        found = belongs_to(waveform, pair, &waveform->channels.items[at - 1]) ? at : 0;
    }
    for (uint32_t at = latest; at && !found; at = merging->earlier_alike.items[at - 1]) {
        found = is_other_end(waveform, pair, &waveform->channels.items[at - 1]) ? at : 0;
    }
    if (!found || pair->is_given) {
        *WLY_APPEND(&waveform->channels) = (struct wly_vcd_channel){
            .pair = *pair, .request = WLY_VCD_NONE, .response = WLY_VCD_NONE};
        *WLY_APPEND(&merging->earlier_alike) = latest;
        found = (uint32_t)waveform->channels.count;
        wly_map_put(&merging->latest_alike, key, subkey, found);
    }
    if (pair->is_given) {
        wly_map_put(&merging->given, pair->valid.signal, pair->valid.shift, found);
    }
    pair->channel = found - 1;
    add_pair(&waveform->channels.items[found - 1], number, pair);
}

/* The user's pairs first, then from the outermost scope inward. */
static int compare_pairs(const void *a, const void *b, void *context)
{
    const struct wly_waveform *waveform = context;
    uint64_t keys[2];
    for (int i = 0; i < 2; i++) {
        const uint32_t number = *(const uint32_t *)(i ? b : a);
        const struct wly_vcd_pair *pair = &waveform->pairs.items[number];
        const uint64_t depth =
            pair->is_given ? 0 : 1 + waveform->design.scopes.items[pair->scope].depth;
        keys[i] = depth << 32 | number;
    }
    return WLY_COMPARE(keys[0], keys[1]);
}

static void merge_pairs(struct wly_waveform *waveform)
{
    uint32_t *order = wly_allocate(waveform->pairs.count, sizeof *order);
    for (uint32_t i = 0; i < waveform->pairs.count; i++) {
        order[i] = i;
    }
    qsort_r(order, waveform->pairs.count, sizeof *order, compare_pairs, waveform);
    struct merging merging = {0};
    for (size_t i = 0;
         i < waveform->pairs.count && waveform->channels.count <= WLY_VCD_MAX_CHANNELS; i++) {
        const struct wly_vcd_pair *pair = &waveform->pairs.items[order[i]];
        const bool is_answer =
            pair->request != WLY_VCD_NONE &&
            is_ever_set(&waveform->changes, waveform->pairs.items[pair->request].valid);
        if (pair->is_given || is_answer || is_ever_set(&waveform->changes, pair->valid)) {
            merge_pair(waveform, &merging, order[i]);
        }
    }
    wly_map_free(&merging.latest_alike);
    wly_map_free(&merging.given);
    free(merging.earlier_alike.items);
    free(order);
}

/* A request has one response. An AXI write's data is joined to its address besides. */
static void join_channels(struct wly_waveform *waveform)
{
    for (size_t i = 0; i < waveform->channels.count; i++) {
        struct wly_vcd_channel *channel = &waveform->channels.items[i];
        const uint32_t pair = channel->pair.request;
        const uint32_t number = pair == WLY_VCD_NONE ? pair : waveform->pairs.items[pair].channel;
        struct wly_vcd_channel *request =
            number == WLY_VCD_NONE ? NULL : &waveform->channels.items[number];
        if (!request || request->pair.is_given != channel->pair.is_given ||
            (request->response != WLY_VCD_NONE && channel->pair.part != WLY_AXI_W)) {
            continue;
        }
        channel->request = number;
        if (channel->pair.part != WLY_AXI_W) {
            channel->depth = request->depth + 1;
            request->response = (uint32_t)i;
        }
    }
}

/* The scopes that all channels are in say nothing about any of them. */
static void shorten_names(struct wly_waveform *waveform)
{
    const struct wly_vcd_design *design = &waveform->design;
    uint32_t shared = WLY_VCD_NONE;
    for (size_t i = 0; i < waveform->channels.count; i++) {
        const struct wly_vcd_pair *pair = &waveform->channels.items[i].pair;
        shared = shared == WLY_VCD_NONE && !pair->is_given ? pair->scope : shared;
        while (!pair->is_given && (!wly_vcd_is_within(design, pair->scope, shared) ||
                                   !design->scopes.items[shared].is_module)) {
            shared = design->scopes.items[shared].parent;
        }
    }
    if (shared == WLY_VCD_NONE || waveform->channels.items[0].pair.is_given) {
        return; /* a short name could be one of the user's */
    }
    char *path = wly_vcd_path(design, shared, "");
    const size_t length = strlen(path);
    for (size_t i = 0; i < waveform->channels.count; i++) {
        const char **name = &waveform->channels.items[i].pair.name;
        *name += length > 0 && (*name)[length] ? length + 1 : 0;
    }
    free(path);
}

int wly_vcd_make_channels(struct wly_waveform *waveform, struct whylate_error *error)
{
    if (choose_readies(waveform, error) < 0) {
        return -1;
    }
    merge_pairs(waveform);
    const char *path = wly_source_path(waveform->source);
    if (waveform->channels.count > WLY_VCD_MAX_CHANNELS) {
        return wly_fail(error,
                        "%s: more than 8,000 channels are in use; dump fewer scopes, or choose "
                        "some with --signals and `find: false`",
                        path);
    }
    if (waveform->channels.count == 0) {
        return wly_fail(error,
                        "%s: it has valid/ready pairs, such as %s, but no valid is ever set; dump "
                        "a time with traffic, or name other signals with --signals",
                        path, waveform->pairs.items[0].name);
    }
    join_channels(waveform);
    shorten_names(waveform);
    return 0;
}
