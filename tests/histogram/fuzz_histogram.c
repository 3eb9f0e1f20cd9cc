/* Words that load as a histogram give ordered percentiles. */
#include <stdlib.h>
#include <string.h>

#include <whylate/histogram.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t words[512];
    size_t count = (size < sizeof words ? size : sizeof words) / sizeof words[0];
    memcpy(words, data, count * sizeof words[0]);
    struct whylate_histogram *histogram = whylate_histogram_load(words, count);
    if (histogram &&
        whylate_histogram_quantile(histogram, 0.5) > whylate_histogram_max(histogram)) {
        abort();
    }
    whylate_histogram_free(histogram);
    return 0;
}
