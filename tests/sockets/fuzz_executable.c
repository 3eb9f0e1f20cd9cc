/* Any file may be given as the program. */
#include "collect/executable.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    wly_linkage_of(data, size);
    return 0;
}
