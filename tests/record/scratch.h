/* A capture in a temporary directory, for tests that write its bytes themselves. */
#ifndef WLY_TESTS_RECORD_SCRATCH_H
#define WLY_TESTS_RECORD_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The directory, which is made at the first call and removed at exit. */
const char *scratch_capture(void);

/* Removes its files, and returns a descriptor of the directory, which stays open. */
int scratch_empty(void);

/* Makes these bytes the capture's only recorder's file. */
void scratch_store(const uint8_t *bytes, size_t size);

/* Reads every record, and aborts if one breaks the reader's promises. False if it is refused. */
bool scratch_read_all(void);

#endif
