/* Rules, which make stages, ids and links out of any input's events. docs/rules.md has the syntax.
 *
 * They see the records after the time merge, since what one record remembers a later one looks up.
 */
#ifndef WLY_STREAM_RULES_RULES_H
#define WLY_STREAM_RULES_RULES_H

#include "base/yaml.h"
#include "stream/reader.h"

/* With a link on each side and both ranges. */
#define WLY_MAX_RECORDS_PER_RULE 5

struct wly_rules;

/* Takes over `root`, also on failure. Only a user's rules warn of rules that never apply. `new_ids`
 * are the counters behind $new, which start each pass at 0. */
struct wly_rules *wly_rules_new(struct wly_yaml *root, bool is_users, struct whylate_reader *reader,
                                uint64_t new_ids[2], struct whylate_error *error);
void wly_rules_free(struct wly_rules *rules); /* NULL is fine */

/* Appends what `record` becomes to `out`, and returns how many records that is. The values of links
 * and ranges go in `words`, which has three for each record of `out`. */
size_t wly_rules_apply(struct wly_rules *rules, const struct whylate_record *record,
                       struct whylate_record *out, uint64_t *words);

/* At the end of a pass. Returns how many records had an event that rules name, but took none. */
uint64_t wly_rules_finish(struct wly_rules *rules);
void wly_rules_restart(struct wly_rules *rules);

#endif
