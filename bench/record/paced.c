/* Stamps without fields at a steady rate: `paced RECORDS_PER_SECOND SECONDS`. Prints the rate. */
#include <stdio.h>
#include <stdlib.h>

#include <whylate/record.h>

#include "format/clock.h"

int main(int argc, char **argv)
{
    if (argc != 3) {
        return 2;
    }
    double rate = atof(argv[1]);
    uint64_t messages = (uint64_t)(rate * atof(argv[2]) / 5);
    whylate_thread_begin("paced");
    uint64_t start_ns = wly_now_ns();
    for (uint64_t id = 0; id < messages; id++) {
        while ((double)(wly_now_ns() - start_ns) < (double)id * 5e9 / rate) {
        }
        WHYLATE_STAMP("a", id);
        WHYLATE_STAMP("b", id);
        WHYLATE_STAMP("c", id);
        WHYLATE_STAMP("d", id);
        WHYLATE_STAMP("e", id);
    }
    printf("%.0f\n", (double)messages * 5e9 / (double)(wly_now_ns() - start_ns));
    return 0;
}
