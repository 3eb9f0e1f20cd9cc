/* A thread's stream: getting a ring, and giving it back. */
#ifndef WLY_RECORD_THREAD_H
#define WLY_RECORD_THREAD_H

#include "record/ring.h"

/* For a stamp without a ring. Returns false, having counted the stamp, if there is none to be had.
 * The time that this takes is noted if it shows in the stamp's. */
bool wly_thread_attach(bool is_timed_now);

/* The calling thread has been held up by the start of the recorder, until now. */
void wly_thread_note_start(uint64_t since_ns);

/* At the library's loading and unloading, and in a forked child. */
void wly_threads_start(void);
void wly_threads_stop(void);
void wly_threads_forget_parent(void);

#endif
