/* The environment variables that shape rings. */
#ifndef WLY_RECORD_SETTINGS_H
#define WLY_RECORD_SETTINGS_H

#include <whylate/stream.h>

#define WLY_DEFAULT_RING_BYTES (8U << 20)

/* Fills in the size and the policy where `options` leaves them open: from the role's variable, else
 * the general one, else the default. */
struct whylate_stream_options wly_settle_options(const struct whylate_stream_options *options);

#endif
