/* What the two kinds of ring share. */
#ifndef WLY_COMPAT_LATREC_RINGS_H
#define WLY_COMPAT_LATREC_RINGS_H

#include <stdbool.h>

#include <libe3/latrec.h>
#include <whylate/stream.h>

/* Guards all shared state of the library, also across fork(). The first call sets the library up.
 */
void wly_latrec_lock(void);
void wly_latrec_unlock(void);

/* The rest needs the lock. */

/* Whether the program or `whylate record` had started the probes before this library could. Their
 * capture then takes every ring, whatever its directory. */
bool wly_latrec_is_taken_over(void);

/* Starts the probes on `directory` unless they run already. Returns whether they record there. */
bool wly_latrec_start(const char *directory);

/* Makes `ring` stand for the calling thread's stream. */
void wly_latrec_open_thread(latrec_t *ring, const char *role, unsigned entries_log2,
                            bool sized_by_whylate);

/* Makes `ring` a stream of its own. Returns false on failure. */
bool wly_latrec_open_stream(latrec_t *ring, const char *directory, const char *name,
                            unsigned entries_log2);

#endif
