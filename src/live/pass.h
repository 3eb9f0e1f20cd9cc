/* What the command needs of a pass besides the public calls. */
#ifndef WLY_LIVE_PASS_H
#define WLY_LIVE_PASS_H

#include <whylate/consume.h>

/* Narrows the subscription of the consumer that was added last. Each text may be NULL. */
int wly_pass_narrow(struct whylate_pass *pass, const char *events, const char *streams,
                    const char *where, struct whylate_error *error);

#endif
