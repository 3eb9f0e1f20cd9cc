/* What latrec's numbers and ring names mean: stages, reasons, legs and components. */
#ifndef WLY_IMPORT_LATREC_CATALOG_H
#define WLY_IMPORT_LATREC_CATALOG_H

#include <stdbool.h>
#include <stdint.h>

#include <whylate/detail/latrec_stages.h>

#include "base/units.h"

#define WLY_LATREC_CONSTANT(name, value) LATREC_##name = (value),
enum {
    WHYLATE_LATREC_STAGES(WLY_LATREC_CONSTANT)
};
enum {
    WHYLATE_LATREC_DROPS(WLY_LATREC_CONSTANT)
};
enum {
    WHYLATE_LATREC_OUTCOMES(WLY_LATREC_CONSTANT)
};

#define WLY_LATREC_STAGE_COUNT 256

enum wly_latrec_pdu {
    WLY_PDU_INDICATION = 5,
    WLY_PDU_DAPP_CONTROL = 6,
    WLY_PDU_DAPP_REPORT = 7,
    WLY_PDU_XAPP_CONTROL = 8,
    WLY_PDU_RELEASE = 9,
    WLY_PDU_ACK = 10,
    WLY_PDU_UNKNOWN = 255
};

/* Stages that share a `seq`. Both lists end with 0. */
#define WLY_LATREC_LEG_STAGES 6
struct wly_latrec_leg {
    const char *name;
    const char *key; /* what its `seq` counts */
    uint8_t chain[5];
    uint8_t extras[3];
    uint8_t extra_hop[2];
    bool is_journey; /* its records are one message, joined to no other leg */
};

#define WLY_LATREC_LEG_COUNT 21
extern const struct wly_latrec_leg wly_latrec_legs[WLY_LATREC_LEG_COUNT];

#define WLY_LATREC_COMPONENT_COUNT 9

/* The catalog's name, or the number as "0xAB". */
struct wly_words wly_latrec_stage_name(uint8_t stage);

/* The stage with that name, or -1. */
int wly_latrec_find_stage(const char *name);

/* The name of the aux2 of a SKIPPED, DROP or ADMITTED record; NULL if the catalog has none. */
const char *wly_latrec_reason_name(uint8_t stage, uint64_t reason);

/* The first leg that lists the stage, or -1. */
int wly_latrec_first_leg(uint8_t stage);

unsigned wly_latrec_component_of(const char *ring_name);
const char *wly_latrec_component_name(unsigned component);

#endif
