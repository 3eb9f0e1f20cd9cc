/* Recording less: events switched off by pattern, chosen entities, or one id in N. Part of the
 * probe library. docs/switching.md gives the rules.
 *
 * The variables WHYLATE_EVENTS, WHYLATE_ENTITIES and WHYLATE_ONE_IN set these at the start, and
 * `whylate switch` from outside. These calls are for the program itself. A NULL recorder, as
 * whylate_recorder_default() gives while recording is off, makes them do nothing.
 */
#ifndef WHYLATE_SWITCH_H
#define WHYLATE_SWITCH_H

#include <stdbool.h>

#include <whylate/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes one setting of this recorder: "events" (such as "l1.*,!*.hit"), "entities" (such as
 * "ue=3,10-19") or "one-in" (such as "100"). "" lifts it. Returns 0 or -EINVAL. */
int whylate_switch(struct whylate_recorder *recorder, const char *setting, const char *value);

/* A link passes the choice of an id on within its process. To pass it to another process, carry the
 * answer of the first call in the message, and give it to the second before stamping the id there.
 * `space` is NULL for the default id space. Both are safe in a signal handler. */
bool whylate_is_chosen(struct whylate_recorder *recorder, const char *space, uint64_t id);
void whylate_choose(struct whylate_recorder *recorder, const char *space, uint64_t id, bool chosen);

#ifdef __cplusplus
}
#endif
#endif
