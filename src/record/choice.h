/* Which records are kept while recording is narrowed to entities or to one id in N. */
#ifndef WLY_RECORD_CHOICE_H
#define WLY_RECORD_CHOICE_H

#include "record/recorder.h"

/* Gives a new area its rules: those that `whylate switch` gave the capture's running processes,
 * or else those of the environment. */
void wly_narrowing_start(struct whylate_recorder *recorder, int capture);

/* For a record whose gate, in an area, says WHYLATE_GATE_FILTERED. It takes no lock and makes no
 * system call. */
bool wly_is_record_chosen(const uint8_t *gate, uint32_t event, uint64_t id, const uint64_t *values);

#endif
