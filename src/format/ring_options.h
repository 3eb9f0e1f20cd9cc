/* How people write a ring's size and policy, in variables and in flags. */
#ifndef WLY_FORMAT_RING_OPTIONS_H
#define WLY_FORMAT_RING_OPTIONS_H

#include <stdbool.h>

#include <whylate/stream.h>

#define WLY_SETTING_NAME_BYTES 160

/* "65536", "512K", "8M", "1GiB"; up to 1 TiB. */
bool wly_parse_size(const char *text, size_t *bytes);
bool wly_parse_when_full(const char *text, enum whylate_when_full *when_full);

/* `setting`, an underscore, and the role in capitals with anything but letters and digits as '_'.
 */
void wly_role_setting_name(char name[WLY_SETTING_NAME_BYTES], const char *setting, const char *role,
                           size_t role_length);

#endif
