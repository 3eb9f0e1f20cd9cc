#include "record/settings.h"

#include <stdlib.h>
#include <string.h>

#include "format/ring_options.h"
#include "format/variables.h"
#include "record/host.h"

/* Leaves in `name` the variable that the value came from. */
static const char *setting_for(const char *setting, const char *role,
                               char name[WLY_SETTING_NAME_BYTES])
{
    wly_role_setting_name(name, setting, role, strlen(role));
    const char *value = wly_variable(name);
    if (!value || !*value) {
        name[strlen(setting)] = '\0';
        value = wly_variable(name);
    }
    return value && *value ? value : NULL;
}

struct whylate_stream_options wly_settle_options(const struct whylate_stream_options *options)
{
    struct whylate_stream_options settled = *options;
    char name[WLY_SETTING_NAME_BYTES];
    if (!settled.ring_bytes) {
        settled.ring_bytes = WLY_DEFAULT_RING_BYTES;
        const char *size = setting_for("WHYLATE_RING_SIZE", settled.role, name);
        if (size && !wly_parse_size(size, &settled.ring_bytes)) {
            wly_report(WLY_TROUBLE_SETTING,
                       "%s=%s is no size, so rings take 8 MiB; write it as 512K, 64M or 1G", name,
                       size);
        }
    }
    if (settled.when_full == WHYLATE_FULL_DEFAULT) {
        settled.when_full = WHYLATE_FULL_OVERWRITE;
        const char *policy = setting_for("WHYLATE_WHEN_FULL", settled.role, name);
        if (policy && !wly_parse_when_full(policy, &settled.when_full)) {
            wly_report(WLY_TROUBLE_SETTING,
                       "%s=%s is no policy, so full rings overwrite; write overwrite, drop or wait",
                       name, policy);
        }
    }
    return settled;
}
