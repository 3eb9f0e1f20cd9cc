/* What the rules for ROS 2 cannot see in one event at a time. It is added as derived notes:
 *
 *   whylate:take   At each rmw_take that matters, and before a callback whose take left no event.
 *                  It has `source_timestamp`, `ends` (no callback follows, as in Python), and
 *                  `topic` and `node` where those are known.
 *   activities     One for each callback, by name, for messages to be queued behind.
 */
#ifndef WLY_IMPORT_CTF_ROS2_H
#define WLY_IMPORT_CTF_ROS2_H

#include "import/ctf/fields.h"

struct wly_ros2;

struct wly_ros2 *wly_ros2_new(struct wly_source *source);
void wly_ros2_free(struct wly_ros2 *ros2); /* NULL is fine */

/* Call it before the record is pushed. */
void wly_ros2_see(struct wly_ros2 *ros2, const struct whylate_record *record,
                  const bt_event *event);

/* Settles the takes that have waited long enough at `time_ns`, which is UINT64_MAX at the end.
 * Returns the time before which no further note will come. */
uint64_t wly_ros2_settle(struct wly_ros2 *ros2, uint64_t time_ns);

#endif
