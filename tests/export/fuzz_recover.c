/* Whatever recovery keeps is a prefix of its input, accounts for the rest, and recovers whole. */
#include <stdlib.h>
#include <string.h>

#include "export/perfetto/recover.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns false if the bytes are no trace. */
static bool recover(const uint8_t *data, size_t size, struct wly_recovery *recovery)
{
    char *kept = NULL;
    size_t kept_bytes = 0;
    FILE *input = fmemopen((void *)data, size, "r");
    FILE *output = open_memstream(&kept, &kept_bytes);
    bool is_trace = wly_perfetto_recover(input, "input", output, recovery, NULL) == 0;
    fclose(input);
    fclose(output);
    if (is_trace && (kept_bytes != recovery->kept_bytes || memcmp(kept, data, kept_bytes) != 0 ||
                     kept_bytes + recovery->dropped_bytes != size)) {
        abort();
    }
    free(kept);
    return is_trace;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wly_recovery first;
    struct wly_recovery again;
    if (size && recover(data, size, &first) && first.kept_bytes &&
        (!recover(data, first.kept_bytes, &again) || again.dropped_bytes)) {
        abort();
    }
    return 0;
}
