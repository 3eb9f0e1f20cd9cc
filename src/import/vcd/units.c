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

/* Where only one end shows its direction, a scope beside it that has the wires is the other. */
static void find_ends(const struct wly_waveform *waveform, struct wly_vcd_channel *channel)
{
    const struct wly_vcd_pair *sender = innermost(waveform, channel, WLY_OUTWARD, NULL);
    const struct wly_vcd_pair *receiver = innermost(waveform, channel, WLY_INWARD, NULL);
    if (sender && !receiver) {
        receiver = innermost(waveform, channel, WLY_UNDIRECTED, sender);
    } else if (receiver && !sender) {
        sender = innermost(waveform, channel, WLY_UNDIRECTED, receiver);
    }
    channel->sender = channel->pair.sender ? channel->pair.sender : sender ? sender->unit : NULL;
    channel->receiver = channel->pair.receiver ? channel->pair.receiver
                        : receiver             ? receiver->unit
                                               : NULL;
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
    for (size_t i = 0; i < count; i++) {
        find_ends(waveform, &channels[i]);
    }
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
