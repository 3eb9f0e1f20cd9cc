/* Help for an input in which nothing joins. */
#ifndef WLY_STREAM_RULES_SUGGEST_H
#define WLY_STREAM_RULES_SUGGEST_H

#include <whylate/read.h>

/* Lines that list the events, their fields that look like ids, and rules to start from. It rewinds
 * the reader and reads a part of the input. Free the text. */
char *wly_describe_possible_ids(struct whylate_reader *reader);

#endif
