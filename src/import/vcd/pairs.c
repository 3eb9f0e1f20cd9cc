/* Finding valid/ready pairs, and what goes with them, by their names. */
#include <ctype.h>
#include <stdio.h>

#include "base/error.h"
#include "base/words.h"
#include "import/vcd/waveform.h"

#define NAME_BYTES ((size_t)2 * WLY_VCD_MAX_NAME_BYTES)

#define INWARD_WORDS "in input i s slave slv sub subordinate sink snk enq push rx us up upstream"
#define OUTWARD_WORDS \
    "out output o m master mst mgr manager source src deq pop tx ds down downstream"
#define FILLER_WORDS "io axi axis axil t port if intf bus stream data"

/* Such a signal is a delayed copy or a next state, and no port. */
#define COPY_WORDS "next nxt d q r reg ff prev dly"

/* "s_axi_arvalid_i" has the prefix "s_axi_ar" and the suffix "_i". */
struct name {
    char prefix[NAME_BYTES], suffix[NAME_BYTES];
};

static bool split_at_valid(const char *text, struct name *name)
{
    static const char *const words[] = {"valid", "vld", "val"};
    for (size_t i = 0; i < WLY_COUNT_OF(words); i++) {
        const char *last = NULL;
        for (const char *at = text; (at = strcasestr(at, words[i])); at++) {
            last = at;
        }
        if (last) {
            *wly_put(name->prefix, text, (size_t)(last - text)) = '\0';
            snprintf(name->suffix, sizeof name->suffix, "%s", last + strlen(words[i]));
            return true;
        }
    }
    return false;
}

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

/* A port's direction may be in its name: valid_i goes with ready_o, and in_valid with out_ready. */
static bool flip(const struct name *name, struct name *flipped)
{
    static const char *const markers[][2] = {{"i", "o"}, {"o", "i"}, {"in", "out"}, {"out", "in"}};
    *flipped = *name;
    for (size_t i = 0; i < WLY_COUNT_OF(markers); i++) {
        const size_t length = strlen(markers[i][0]);
        const char *suffix = name->suffix + (name->suffix[0] == '_');
        if (starts_with(suffix, markers[i][0]) && !isalpha((unsigned char)suffix[length])) {
            snprintf(flipped->suffix, NAME_BYTES, "%.*s%s%.1024s", (int)(suffix - name->suffix),
                     name->suffix, markers[i][1], suffix + length);
            return true;
        }
        if (length == 1 && starts_with(name->prefix, markers[i][0]) && name->prefix[1] == '_') {
            flipped->prefix[0] = markers[i][1][0];
            return true;
        }
    }
    return false;
}

/* The first of `words`, which are parted by blanks, that the scope has in the place of "valid". */
static const struct wly_vcd_variable *sibling(const struct wly_waveform *waveform, uint32_t scope,
                                              const struct name *name, const char *words)
{
    const struct wly_vcd_variable *found = NULL;
    while (*words && !found) {
        const int length = (int)strcspn(words, " ");
        char text[3 * NAME_BYTES];
        snprintf(text, sizeof text, "%s%.*s%s", name->prefix, length, words, name->suffix);
        found = wly_vcd_find(&waveform->design, scope, text);
        words += length + (words[length] == ' ');
    }
    return found;
}

/* A vector of valids is one channel for each bit, and the signals beside it are packed alike. */
static struct wly_vcd_bits lane_of(struct wly_waveform *waveform,
                                   const struct wly_vcd_variable *variable, uint32_t lane,
                                   uint32_t lanes)
{
    if (!variable || variable->width % lanes != 0 || (lanes > 1 && variable->width > 64)) {
        return WLY_VCD_NO_BITS;
    }
    const uint32_t width = WLY_MIN(variable->width / lanes, 64);
    const uint32_t number = wly_vcd_want(&waveform->changes, variable);
    struct wly_vcd_signal *signal = &waveform->changes.signals.items[number];
    if (lanes > 1 && width == 1 && !signal->bit_shapes) {
        signal->bit_shapes = wly_allocate(64, sizeof *signal->bit_shapes);
    }
    return (struct wly_vcd_bits){
        .signal = number, .shift = (uint8_t)(lane * width), .width = (uint8_t)width};
}

static size_t without_trailing_separators(const char *text, size_t length)
{
    while (length > 0 && strchr("_.", text[length - 1])) {
        length--;
    }
    return length;
}

/* The part that the prefix ends in, and the bytes before that. */
static enum wly_axi_part axi_part_of(const char *prefix, size_t *bus_bytes)
{
    static const char *const endings[WLY_AXI_PARTS] = {"", "ar", "r", "aw", "w", "b"};
    const size_t length = without_trailing_separators(prefix, strlen(prefix));
    for (enum wly_axi_part part = WLY_AXI_AR; part < WLY_AXI_PARTS; part++) {
        const size_t letters = strlen(endings[part]);
        if (length < letters || !starts_with(prefix + length - letters, endings[part])) {
            continue;
        }
        const char *start = prefix + length - letters;
        if (start == prefix || !isalpha((unsigned char)start[-1]) ||
            (isupper((unsigned char)*start) && islower((unsigned char)start[-1]))) {
            *bus_bytes = length - letters;
            return part;
        }
    }
    *bus_bytes = length;
    return WLY_NOT_AXI;
}

/* "r_valid" alone is not AXI: there must be an "ar_valid" too. */
static bool has_counterpart(const struct wly_waveform *waveform,
                            const struct wly_vcd_variable *valid, const struct name *name,
                            enum wly_axi_part part, size_t bus_bytes)
{
    static const char *const counterparts[WLY_AXI_PARTS] = {"", "r", "ar", "w", "aw", "aw"};
    const size_t length = without_trailing_separators(name->prefix, strlen(name->prefix));
    struct name other = *name;
    snprintf(other.prefix + bus_bytes, NAME_BYTES - bus_bytes, "%s%s", counterparts[part],
             name->prefix + length);
    struct name flipped;
    return sibling(waveform, valid->scope, &other, "valid vld") ||
           (flip(&other, &flipped) && sibling(waveform, valid->scope, &flipped, "valid vld"));
}

static enum wly_direction direction_of(const char *text)
{
    const bool is_in = wly_name_has_word(text, INWARD_WORDS);
    const bool is_out = wly_name_has_word(text, OUTWARD_WORDS);
    return is_in == is_out ? WLY_UNDIRECTED : is_in ? WLY_INWARD : WLY_OUTWARD;
}

/* "fifo_in" and "fifo_out" in a scope are the two sides of its "fifo". */
static const char *unit_of(struct wly_waveform *waveform, uint32_t module, const char *bus)
{
    char stem[NAME_BYTES] = "";
    size_t length = 0;
    while (*bus) {
        char word[NAME_BYTES];
        const size_t bytes = strcspn(bus, "_.");
        *wly_put(word, bus, bytes) = '\0';
        if (wly_name_has_word(word, INWARD_WORDS " " OUTWARD_WORDS)) {
            break;
        }
        if (!wly_name_has_word(word, FILLER_WORDS)) {
            length += (size_t)snprintf(stem + length, sizeof stem - length, "%s%s",
                                       length ? "_" : "", word);
        }
        bus += bytes + (bus[bytes] != '\0');
    }
    return wly_waveform_keep(waveform, wly_vcd_path(&waveform->design, module, *bus ? stem : ""));
}

static void place_pair(struct wly_waveform *waveform, struct wly_vcd_pair *pair, const char *bus,
                       enum wly_direction by_marker, enum wly_direction by_type)
{
    const struct wly_vcd_scope *scopes = waveform->design.scopes.items;
    uint32_t module = pair->scope;
    const bool is_bundle =
        !scopes[module].is_module || (!*bus && !by_marker && direction_of(scopes[module].name));
    if (is_bundle && !direction_of(bus)) {
        bus = scopes[module].name;
    }
    for (module = is_bundle ? scopes[module].parent : module; !scopes[module].is_module;) {
        module = scopes[module].parent;
    }
    enum wly_direction by_name = direction_of(bus);
    if (by_name && (pair->part == WLY_AXI_R || pair->part == WLY_AXI_B)) {
        by_name = by_name == WLY_INWARD ? WLY_OUTWARD : WLY_INWARD;
    }
    pair->direction = by_marker ? by_marker : by_name ? by_name : by_type;
    pair->module = module;
    pair->module_unit = unit_of(waveform, module, "");
    pair->unit = unit_of(waveform, module, by_marker || !by_name ? "" : bus);
}

/* The reset of the scope, or of one around it. It is active low if its name ends in n or b. */
static struct wly_vcd_bits reset_of(struct wly_waveform *waveform, uint32_t scope)
{
    static const struct name bare;
    for (;; scope = waveform->design.scopes.items[scope].parent) {
        const struct wly_vcd_variable *high =
            sibling(waveform, scope, &bare, "rst reset areset rst_i i_rst");
        const struct wly_vcd_variable *low = sibling(
            waveform, scope, &bare, "aresetn resetn rstn rst_n reset_n rst_ni rst_b nreset nrst");
        if ((high && high->width == 1) || (low && low->width == 1)) {
            struct wly_vcd_bits bits = lane_of(waveform, low ? low : high, 0, 1);
            bits.is_inverted = low != NULL;
            return bits;
        }
        if (scope == 0) {
            return WLY_VCD_NO_BITS;
        }
    }
}

/* "s_axis_t" and "_i" give "s_axis_i". */
static char *channel_name(const struct wly_waveform *waveform, uint32_t scope,
                          const struct name *name, uint32_t lane, uint32_t lanes)
{
    size_t length = without_trailing_separators(name->prefix, strlen(name->prefix));
    if (length > 0 && tolower((unsigned char)name->prefix[length - 1]) == 't' &&
        !name->prefix[length] && (length == 1 || name->prefix[length - 2] == '_')) {
        length = without_trailing_separators(name->prefix, length - 1);
    }
    char *leaf = wly_format_text(lanes > 1 ? "%.*s%s[%u]" : "%.*s%s", (int)length, name->prefix,
                                 name->suffix + (length == 0 && name->suffix[0] == '_'), lane);
    char *path = wly_vcd_path(&waveform->design, scope, leaf);
    free(leaf);
    return path;
}

static void add_payload(struct wly_waveform *waveform, struct wly_vcd_pair *pair,
                        const struct name *name, uint32_t lane, uint32_t lanes)
{
    const uint32_t scope = pair->scope;
    const bool is_address = pair->part == WLY_AXI_AR || pair->part == WLY_AXI_AW;
    const struct wly_vcd_variable *data =
        sibling(waveform, scope, name, is_address ? "addr bits_addr" : "id data bits addr");
    if (data && data->width <= 64 && (is_address || !pair->part)) {
        pair->data = lane_of(waveform, data, lane, lanes);
        pair->data_name = strcasestr(data->name, "addr") ? "address" : "data";
    }
    const struct wly_vcd_variable *payload =
        sibling(waveform, scope, name,
                is_address ? "addr bits_addr" : "data bits_data bits payload flit addr id");
    pair->payload = lane_of(waveform, payload, lane, lanes);
    if (pair->part) {
        pair->id = lane_of(waveform, sibling(waveform, scope, name, "id bits_id"), lane, lanes);
        pair->last =
            lane_of(waveform, sibling(waveform, scope, name, "last bits_last"), lane, lanes);
        pair->reset = reset_of(waveform, scope);
    }
}

static void add_pairs(struct wly_waveform *waveform, const struct wly_vcd_variable *valid,
                      const struct name *name)
{
    struct name flipped;
    const struct wly_vcd_variable *same = sibling(waveform, valid->scope, name, "ready rdy");
    const struct wly_vcd_variable *opposite =
        flip(name, &flipped) ? sibling(waveform, valid->scope, &flipped, "ready rdy") : NULL;
    const bool has_word_marker = wly_name_has_word(name->suffix, "in out");
    const struct wly_vcd_variable *ready = opposite && !(same && has_word_marker) ? opposite : same;
    const struct wly_vcd_variable *other = ready == same ? opposite : same;
    if (!ready || ready->width != valid->width) {
        return;
    }
    size_t bus_bytes;
    enum wly_axi_part part = axi_part_of(name->prefix, &bus_bytes);
    if (part && !has_counterpart(waveform, valid, name, part, bus_bytes)) {
        part = WLY_NOT_AXI;
        bus_bytes = strlen(name->prefix);
    }
    const bool has_prefix_marker = opposite && strcmp(flipped.prefix, name->prefix) != 0;
    const size_t skipped = has_prefix_marker ? WLY_MIN(bus_bytes, strlen("i_")) : 0;
    char *bus = wly_format_text("%.*s", (int)(bus_bytes - skipped), name->prefix + skipped);
    const enum wly_direction by_marker =
        direction_of(has_prefix_marker ? (char[]){name->prefix[0], '\0'} : name->suffix);
    const enum wly_direction by_type = valid->is_reg == ready->is_reg ? WLY_UNDIRECTED
                                       : valid->is_reg                ? WLY_OUTWARD
                                                                      : WLY_INWARD;
    for (uint32_t lane = 0, lanes = valid->width; lane < lanes; lane++) {
        struct wly_vcd_pair pair = wly_vcd_empty_pair();
        pair.name =
            wly_waveform_keep(waveform, channel_name(waveform, valid->scope, name, lane, lanes));
        pair.scope = valid->scope;
        pair.valid = lane_of(waveform, valid, lane, lanes);
        pair.ready = lane_of(waveform, ready, lane, lanes);
        pair.other_ready =
            lane_of(waveform, other && other->width == lanes ? other : NULL, lane, lanes);
        pair.part = part;
        const char *index = strchrnul(name->suffix, '[');
        pair.bus = part ? wly_waveform_keep(waveform, wly_format_text("%u %s%s %u", valid->scope,
                                                                      bus, index, lane))
                        : NULL;
        place_pair(waveform, &pair, bus, by_marker, by_type);
        add_payload(waveform, &pair, name, lane, lanes);
        *WLY_APPEND(&waveform->pairs) = pair;
    }
    free(bus);
}

static void join_axi_parts(struct wly_waveform *waveform)
{
    struct wly_map by_bus = {0};
    for (size_t i = 0; i < waveform->pairs.count; i++) {
        const struct wly_vcd_pair *pair = &waveform->pairs.items[i];
        wly_map_put(&by_bus, (uintptr_t)pair->bus, pair->part, i + 1);
    }
    for (size_t i = 0; i < waveform->pairs.count; i++) {
        struct wly_vcd_pair *pair = &waveform->pairs.items[i];
        if (pair->part == WLY_AXI_R || pair->part == WLY_AXI_W || pair->part == WLY_AXI_B) {
            const enum wly_axi_part request = pair->part == WLY_AXI_R ? WLY_AXI_AR : WLY_AXI_AW;
            pair->request = (uint32_t)wly_map_get(&by_bus, (uintptr_t)pair->bus, request) - 1;
        }
    }
    wly_map_free(&by_bus);
}

int wly_vcd_find_pairs(struct wly_waveform *waveform, struct whylate_error *error)
{
    for (size_t i = 0; i < waveform->design.variables.count; i++) {
        const struct wly_vcd_variable *variable = &waveform->design.variables.items[i];
        struct name name;
        if (variable->width <= 64 && split_at_valid(variable->name, &name) &&
            !wly_name_has_word(name.suffix, COPY_WORDS)) {
            add_pairs(waveform, variable, &name);
        }
        if (waveform->pairs.count > WLY_VCD_MAX_PAIRS) {
            return wly_fail(error,
                            "%s: it names more than 1,048,576 valid/ready pairs; dump fewer "
                            "scopes, or choose some with --signals",
                            wly_source_path(waveform->source));
        }
    }
    join_axi_parts(waveform);
    return 0;
}
