/* What stands around an answer: why there is none, and what it cannot vouch for. The terminal, the
 * report page and Python all say it in these words. */
#ifndef WLY_PRESENT_ADVICE_H
#define WLY_PRESENT_ADVICE_H

#include "base/names.h"
#include "present/wording.h"

struct wly_why_empty {
    const char *finding; /* a heading, without a full stop */
    const char *advice;
    bool lacks_shared_ids; /* there are records, but no two stages of one id */
};

/* For a summary without a complete journey. */
struct wly_why_empty wly_why_empty(const struct whylate_summary *summary,
                                   const struct whylate_reader *reader);

/* Adds a sentence for each role that lost records, with the ring size that would have sufficed. The
 * reader's counts are whole after a pass. */
void wly_word_losses(const struct whylate_reader *reader, struct wly_names *sentences);

/* Its finding and its remedy. Free it. */
char *wly_word_doubt(const struct whylate_doubt *doubt);
const char *wly_severity_name(enum whylate_severity severity);

#endif
