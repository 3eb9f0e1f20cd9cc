/* Grouping a component's records into rows. */
#include "export/latrec/component_rows.h"

#define WAITING (1U << 31) /* with a row's number: extras that have no row yet */

static size_t length_of(const uint8_t *stages)
{
    return strlen((const char *)stages);
}

int wly_latrec_slot_of(int leg, uint8_t stage)
{
    const struct wly_latrec_leg *known = &wly_latrec_legs[leg];
    const uint8_t *in_chain = memchr(known->chain, stage, length_of(known->chain));
    const uint8_t *in_extras = memchr(known->extras, stage, length_of(known->extras));
    if (in_chain) {
        return in_chain - known->chain;
    }
    return in_extras ? (int)length_of(known->chain) + (in_extras - known->extras) : -1;
}

struct wly_latrec_component *wly_latrec_component_new(void)
{
    struct wly_latrec_component *component = wly_allocate(1, sizeof *component);
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        const struct wly_latrec_leg *known = &wly_latrec_legs[leg];
        size_t slots = length_of(known->chain) + length_of(known->extras);
        component->legs[leg].row_words =
            1 + (wly_latrec_slot_of(leg, LATREC_EMIT_ENTER) >= 0 ? ORIGIN_SLOT + 1 : slots);
    }
    for (int stage = 1; stage < WLY_LATREC_STAGE_COUNT; stage++) {
        for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
            int slot = wly_latrec_slot_of(leg, stage);
            if (slot >= 0) {
                component->memberships[stage][component->membership_count[stage]++] =
                    (struct membership){leg, slot,
                                        slot >= (int)length_of(wly_latrec_legs[leg].chain)};
            }
        }
    }
    return component;
}

static struct row *add_row(const struct leg_rows *leg, struct rows *rows)
{
    if (rows->count == rows->chunks.count * CHUNK_ROWS) {
        *WLY_APPEND(&rows->chunks) = wly_allocate(CHUNK_ROWS * leg->row_words, sizeof(uint64_t));
    }
    return row_at(leg, rows, ++rows->count);
}

/* Where the number of the key's current row is kept. */
static uint32_t *current_row_of(struct leg_rows *leg, uint64_t seq, uint32_t name)
{
    uint64_t key = seq / PAGE_KEYS;
    uint64_t subkey = seq == 0 ? name + UINT64_C(1) : 0;
    if (!leg->last_page || key != leg->last_key || subkey != leg->last_subkey) {
        leg->last_key = key;
        leg->last_subkey = subkey;
        leg->last_page = wly_map_get(&leg->page_numbers, key, subkey);
    }
    if (!leg->last_page) {
        *WLY_APPEND(&leg->pages) = (struct page){0};
        leg->last_page = leg->pages.count;
        wly_map_put(&leg->page_numbers, key, subkey, leg->last_page);
    }
    return &leg->pages.items[leg->last_page - 1].rows[seq % PAGE_KEYS];
}

/* Makes a new row current, with the extras that waited for it. */
static struct row *begin_row(struct leg_rows *leg, uint32_t *current)
{
    struct row *row = add_row(leg, &leg->rows);
    uint32_t waiting = *current & WAITING ? *current & ~WAITING : 0;
    if (waiting) {
        struct row *extras = row_at(leg, &leg->waiting, waiting);
        memcpy(row, extras, leg->row_words * sizeof(uint64_t));
        memset(extras, 0, leg->row_words * sizeof(uint64_t));
        leg->waiting.count -= waiting == leg->waiting.count;
        leg->mixed += row->is_mixed;
    }
    *current = leg->rows.count;
    return row;
}

/* The row that takes the stage: the key's current one, a new one, or its waiting extras. */
static struct row *row_for(struct leg_rows *leg, const struct membership *member, uint32_t *current,
                           uint32_t process)
{
    struct row *row;
    if (*current & WAITING) {
        return member->is_extra ? row_at(leg, &leg->waiting, *current & ~WAITING)
                                : begin_row(leg, current);
    }
    if (*current) {
        row = row_at(leg, &leg->rows, *current);
        if (member->is_extra || !row->times_ns[member->slot]) {
            return row;
        }
    }
    if (member->is_extra) {
        row = add_row(leg, &leg->waiting);
        *current = WAITING | leg->waiting.count;
    } else {
        row = begin_row(leg, current);
    }
    row->process = process;
    return row;
}

/* Only an ack's two stamps are meant to come from two processes. */
static bool mixes(const struct row *row, const struct membership *member,
                  const struct wly_latrec_record *record, uint32_t process)
{
    bool is_ack = record->stage == LATREC_ACK_SENT || record->stage == LATREC_ACK_RECV;
    return (row->process != process % (1U << PROCESS_BITS) && !is_ack) ||
           row->times_ns[member->slot] != 0;
}

void wly_latrec_component_add(struct wly_latrec_component *component,
                              const struct wly_latrec_record *record, uint32_t name,
                              uint32_t process)
{
    component->has_stage[record->stage] = true;
    for (unsigned i = 0; i < component->membership_count[record->stage]; i++) {
        const struct membership *member = &component->memberships[record->stage][i];
        struct leg_rows *leg = &component->legs[member->leg];
        uint32_t *current = current_row_of(leg, record->seq, name);
        struct row *row = row_for(leg, member, current, process);
        if (!row->is_mixed && mixes(row, member, record, process)) {
            row->is_mixed = true;
            leg->mixed += !(*current & WAITING);
        }
        row->seq = record->seq;
        row->times_ns[member->slot] = record->time_ns;
        if (record->stage == LATREC_EMIT_ENTER) {
            row->times_ns[ORIGIN_SLOT] = record->aux;
        }
    }
}

bool wly_latrec_component_has_rows(const struct wly_latrec_component *component)
{
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        if (component->legs[leg].rows.count > 0) {
            return true;
        }
    }
    return false;
}

uint64_t wly_latrec_component_mixed_rows(const struct wly_latrec_component *component, int leg)
{
    return component->legs[leg].mixed;
}

static void free_rows(struct rows *rows)
{
    for (size_t i = 0; i < rows->chunks.count; i++) {
        free(rows->chunks.items[i]);
    }
    free(rows->chunks.items);
}

void wly_latrec_component_free(struct wly_latrec_component *component)
{
    for (int leg = 0; component && leg < WLY_LATREC_LEG_COUNT; leg++) {
        free_rows(&component->legs[leg].rows);
        free_rows(&component->legs[leg].waiting);
        free(component->legs[leg].pages.items);
        wly_map_free(&component->legs[leg].page_numbers);
    }
    free(component);
}
