/* Any table of curves is either refused or gives error rates. */
#include "fuzz_file.h"

#include <stdlib.h>

#include "../../models/nr/phy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct nr_curves curves = {.table = 1};
    struct whylate_error error;
    if (wly_nr_curves_load(&curves, file_holding(data, size), &error) == 0) {
        float bler = wly_nr_bler(&curves, 14, 6, 500);
        if (!(bler >= 0 && bler <= 1)) {
            abort();
        }
    }
    return 0;
}
