/* What a model's cause records within one hop say, summed up field by field. */
#ifndef WLY_PRESENT_DIGEST_H
#define WLY_PRESENT_DIGEST_H

#include <whylate/explain.h>

/* Such as "11 × wait.transmit: block 90 to 390 B, limit headroom ×10". NULL if the cause has no
 * records with fields or a description in the hop. The caller frees it. */
char *wly_digest_cause(const struct whylate_reader *reader, const struct whylate_journey *journey,
                       const struct whylate_hop *hop, const char *cause);

/* The record's fields, as "name value; name value". NULL if it has none. The caller frees it. */
char *wly_digest_record(const struct whylate_reader *reader, const struct whylate_record *record);

#endif
