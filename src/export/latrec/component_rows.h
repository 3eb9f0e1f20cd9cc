/* A component's rows in memory, which component.c fills and component_csv.c writes. */
#ifndef WLY_EXPORT_LATREC_COMPONENT_ROWS_H
#define WLY_EXPORT_LATREC_COMPONENT_ROWS_H

#include "base/map.h"
#include "export/latrec/component.h"

#define MAX_LEGS_OF_STAGE 3 /* DROP is in three */
#define ORIGIN_SLOT WLY_LATREC_LEG_STAGES
#define PROCESS_BITS 15
#define CHUNK_ROWS 1024U
#define PAGE_KEYS 16U

struct row {
    uint64_t seq : 48;
    uint64_t process : PROCESS_BITS; /* its low bits, which is enough to tell processes apart */
    uint64_t is_mixed : 1;
    /* The chain, then the extras; 0 is empty. An outbound row ends with its origin. */
    uint64_t times_ns[];
};

/* Rows are numbered from 1. */
struct rows {
    WLY_ARRAY(uint64_t *) chunks;
    uint32_t count;
};

/* Counters run in order, so their current rows are kept in pages, and most need no hashing. */
struct page {
    uint32_t rows[PAGE_KEYS];
};

struct leg_rows {
    size_t row_words;
    struct rows rows, waiting;
    WLY_ARRAY(struct page) pages;
    struct wly_map page_numbers;
    uint64_t last_key, last_subkey, last_page;
    uint64_t mixed;
};

struct membership {
    uint8_t leg, slot;
    bool is_extra;
};

struct wly_latrec_component {
    struct leg_rows legs[WLY_LATREC_LEG_COUNT];
    bool has_stage[WLY_LATREC_STAGE_COUNT];
    uint8_t membership_count[WLY_LATREC_STAGE_COUNT];
    struct membership memberships[WLY_LATREC_STAGE_COUNT][MAX_LEGS_OF_STAGE];
};

static inline struct row *row_at(const struct leg_rows *leg, const struct rows *rows,
                                 uint32_t number)
{
    uint64_t *chunk = rows->chunks.items[(number - 1) / CHUNK_ROWS];
    return (struct row *)&chunk[(number - 1) % CHUNK_ROWS * leg->row_words];
}

/* Where the leg's rows keep the stage's time, or -1. */
int wly_latrec_slot_of(int leg, uint8_t stage);

#endif
