/* Who sends and who receives on each channel, and so which stall can follow from which. */
#include "import/vcd/waveform.h"

static uint32_t depth_of(const struct wly_waveform *waveform, const struct wly_vcd_pair *pair)
{
    return waveform->design.scopes.items[pair->scope].depth;
}

/* The innermost pair with that direction. Wrappers around it only pass the wires on. */
static const struct wly_vcd_pair *innermost(const struct wly_waveform *waveform,
                                            const struct wly_vcd_channel *channel,
                                            enum wly_direction direction,
                                            const struct wly_vcd_pair *other_end)
{
    const struct wly_vcd_pair *found = NULL;
    for (size_t i = 0; i < channel->pairs.count; i++) {
        const struct wly_vcd_pair *pair = &waveform->pairs.items[channel->pairs.items[i]];
        const bool is_around =
            other_end && wly_vcd_is_within(&waveform->design, other_end->scope, pair->scope);
        if (!pair->is_given && pair->direction == direction && !is_around &&
            (!found || depth_of(waveform, pair) > depth_of(waveform, found))) {
            found = pair;
        }
    }
    return found;
}

struct ends {
    const struct wly_vcd_pair *sender, *receiver;
};

/* Where only one end shows its direction, a scope beside it that has the wires is the other. */
static struct ends find_ends(const struct wly_waveform *waveform,
                             const struct wly_vcd_channel *channel)
{
    const struct wly_vcd_pair *sender = innermost(waveform, channel, WLY_OUTWARD, NULL);
    const struct wly_vcd_pair *receiver = innermost(waveform, channel, WLY_INWARD, NULL);
    if (sender && !receiver) {
        receiver = innermost(waveform, channel, WLY_UNDIRECTED, sender);
    } else if (receiver && !sender) {
        sender = innermost(waveform, channel, WLY_UNDIRECTED, receiver);
    }
    return (struct ends){sender, receiver};
}

/* What the channels show of a unit. An AXI response counts on the side of its request. */
enum {
    TAKES = 1,
    GIVES = 2,
    BOTH_SIDES = TAKES | GIVES,
    LEADS_INSIDE = 4, /* to or from something else in its module */
    LEADS_OUTSIDE = 8,
    HAS_PARTS = 16
};

static void add_traits(struct wly_map *traits, const char *unit, uint64_t added)
{
    wly_map_put(traits, (uintptr_t)unit, 0, wly_map_get(traits, (uintptr_t)unit, 0) | added);
}

static void note_end(const struct wly_waveform *waveform, struct wly_map *traits,
                     const struct wly_vcd_channel *channel, const struct wly_vcd_pair *end,
                     const struct wly_vcd_pair *other_end)
{
    const bool is_response = end->part == WLY_AXI_R || end->part == WLY_AXI_B;
    uint64_t found = (end->direction == WLY_INWARD) != is_response ? TAKES : GIVES;
    if (other_end && wly_vcd_is_within(&waveform->design, other_end->scope, end->module)) {
        found |= LEADS_INSIDE;
    }
    for (size_t i = 0; i < channel->pairs.count; i++) {
        const struct wly_vcd_pair *pair = &waveform->pairs.items[channel->pairs.items[i]];
        if (!pair->is_given && !wly_vcd_is_within(&waveform->design, pair->scope, end->module)) {
            found |= LEADS_OUTSIDE;
        }
    }
    add_traits(traits, end->unit, found);
}

/* "fifo_in" and "fifo_out" may be the sides of a part of the module. But "north_in" and "north_out"
 * that lead out of it are its own ports, and so may be an "a_in" that has no "a_out". */
static bool may_be_ports(uint64_t traits)
{
    return !(traits & LEADS_INSIDE) &&
           (traits & LEADS_OUTSIDE || (traits & BOTH_SIDES) != BOTH_SIDES);
}

static struct wly_map find_traits(const struct wly_waveform *waveform)
{
    struct wly_map traits = {0};
    for (size_t i = 0; i < waveform->channels.count; i++) {
        const struct wly_vcd_channel *channel = &waveform->channels.items[i];
        const struct ends ends = find_ends(waveform, channel);
        if (ends.sender) {
            note_end(waveform, &traits, channel, ends.sender, ends.receiver);
        }
        if (ends.receiver) {
            note_end(waveform, &traits, channel, ends.receiver, ends.sender);
        }
    }
    for (size_t i = 0; i < waveform->pairs.count; i++) {
        const struct wly_vcd_pair *pair = &waveform->pairs.items[i];
        const uint64_t own = wly_map_get(&traits, (uintptr_t)pair->unit, 0);
        if (own && may_be_ports(own)) {
            add_traits(&traits, pair->module_unit, own & BOTH_SIDES);
        } else if (own && pair->unit != pair->module_unit) {
            add_traits(&traits, pair->module_unit, HAS_PARTS);
        }
    }
    return traits;
}

static const char *unit_at(const struct wly_map *traits, const struct wly_vcd_pair *end)
{
    if (!end) {
        return NULL;
    }
    const uint64_t own = wly_map_get(traits, (uintptr_t)end->unit, 0);
    const uint64_t module = wly_map_get(traits, (uintptr_t)end->module_unit, 0);
    const bool is_port = may_be_ports(own) &&
                         (own & LEADS_OUTSIDE || (module & (BOTH_SIDES | HAS_PARTS)) == BOTH_SIDES);
    return is_port ? end->module_unit : end->unit;
}

static void name_ends(const struct wly_waveform *waveform, const struct wly_map *traits,
                      struct wly_vcd_channel *channel)
{
    const struct ends ends = find_ends(waveform, channel);
    channel->sender = channel->pair.sender ? channel->pair.sender : unit_at(traits, ends.sender);
    channel->receiver =
        channel->pair.receiver ? channel->pair.receiver : unit_at(traits, ends.receiver);
    if (channel->sender == channel->receiver && !channel->pair.is_given) {
        channel->receiver = NULL; /* the unit only passes the wires through */
    }
}

static void share(const char **a, const char **b)
{
    *a = *a ? *a : *b;
    *b = *b ? *b : *a;
}

static void name_unknown(struct wly_waveform *waveform, const char **unit, const char *role,
                         const struct wly_vcd_channel *channel)
{
    if (!*unit) {
        *unit = wly_waveform_keep(waveform, wly_format_text("%s of %s", role, channel->pair.name));
    }
}

/* Whoever takes a request gives its response. */
static void share_ends(struct wly_waveform *waveform, bool names_unknown)
{
    for (size_t i = 0; i < waveform->channels.count; i++) {
        struct wly_vcd_channel *channel = &waveform->channels.items[i];
        if (channel->request == WLY_VCD_NONE) {
            continue;
        }
        struct wly_vcd_channel *request = &waveform->channels.items[channel->request];
        const bool is_data = channel->pair.part == WLY_AXI_W;
        if (names_unknown) {
            name_unknown(waveform, &request->receiver, "receiver", request);
            name_unknown(waveform, &request->sender, "sender", request);
        }
        share(&request->receiver, is_data ? &channel->receiver : &channel->sender);
        if (channel->pair.part) {
            share(&request->sender, is_data ? &channel->sender : &channel->receiver);
        }
    }
}

/* AXI's rules keep reads and writes apart, and let no response wait for a request. */
static bool can_hold_up(enum wly_axi_part output, enum wly_axi_part input)
{
    return !output || !input || output == input || (input == WLY_AXI_AR && output == WLY_AXI_R) ||
           ((input == WLY_AXI_AW || input == WLY_AXI_W) && output == WLY_AXI_B);
}

void wly_vcd_assign_units(struct wly_waveform *waveform)
{
    struct wly_vcd_channel *channels = waveform->channels.items;
    const size_t count = waveform->channels.count;
    struct wly_map traits = find_traits(waveform);
    for (size_t i = 0; i < count; i++) {
        name_ends(waveform, &traits, &channels[i]);
    }
    wly_map_free(&traits);
    share_ends(waveform, false);
    share_ends(waveform, true);
    for (size_t i = 0; i < count; i++) {
        name_unknown(waveform, &channels[i].sender, "sender", &channels[i]);
        name_unknown(waveform, &channels[i].receiver, "receiver", &channels[i]);
    }
    for (size_t i = 0; i < count; i++) {
        for (uint32_t k = 0; k < count; k++) {
            if (channels[k].sender == channels[i].receiver && k != i &&
                can_hold_up(channels[k].pair.part, channels[i].pair.part)) {
                *WLY_APPEND(&channels[i].onward) = k;
            }
        }
    }
}
