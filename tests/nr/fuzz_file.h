/* For fuzz targets of functions that take a path. */
#ifndef TESTS_NR_FUZZ_FILE_H
#define TESTS_NR_FUZZ_FILE_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file in memory that holds the bytes, until the next call. */
const char *file_holding(const uint8_t *data, size_t size);

#endif
