/* Invariants are checked in developers' builds, so that every test and fuzzer exercises them. */
#ifndef WLY_BASE_INVARIANT_H
#define WLY_BASE_INVARIANT_H

#include <stdio.h>
#include <stdlib.h>

#ifndef WLY_CHECKS_INVARIANTS
#define WLY_CHECKS_INVARIANTS 0
#endif

#define WLY_INVARIANT(condition)                                                              \
    do {                                                                                      \
        if (WLY_CHECKS_INVARIANTS && !(condition)) {                                          \
            fprintf(stderr, "%s:%d: broken invariant: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                          \
        }                                                                                     \
    } while (0)

#endif
