/* Who holds CPython's interpreter lock. The lock keeps that, just before the condition variable on
 * which the other threads wait. */
#ifndef WLY_COLLECT_EVIDENCE_PYTHON_LOCK_H
#define WLY_COLLECT_EVIDENCE_PYTHON_LOCK_H

#include <stdint.h>

/* `tid` waits on `futex`. Returns 0 unless the memory around that has the lock's form; the caller
 * must still see that it is the interpreter's. */
uint32_t wly_python_lock_holder(uint32_t tid, uint64_t futex);

#endif
