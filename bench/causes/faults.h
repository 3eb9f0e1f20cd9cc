/* The faults that can be planted in a pipeline's thread. They need two CPUs: the pipeline has one,
 * and a hog has the other, to which only its victim moves. */
#ifndef BENCH_CAUSES_FAULTS_H
#define BENCH_CAUSES_FAULTS_H

#include <stdint.h>

/* In the order of KINDS in plan.py. */
enum fault_kind {
    NO_FAULT,
    SLEEP,
    HELD_LOCK,
    BUSY_LOOP,
    HOG_AT_WORK,
    HOG_AT_WAKE_UP,
    BURST,
    RETRY,
    AWAIT_HOG /* in the message before HOG_AT_WAKE_UP */
};

struct fault {
    uint32_t kind, step;
    uint32_t count; /* of a burst's messages, or of retries */
    uint64_t ns;    /* for each of them */
};

uint64_t now_ns(void);
void sleep_until(uint64_t time_ns);
void spin_for(uint64_t ns);

/* Starts the hog, a process that ends with its parent, and gives the caller the other CPU and a
 * lower priority. */
void start_hog(void);

/* The victim calls await_hog() and goes to sleep. wake_hog() waits for that, and returns once the
 * hog has the victim's CPU. */
void await_hog(void);
void wake_hog(uint64_t ns);
void move_from_hog(void);

/* Each returns after about `ns`. */
void loop_busily(uint64_t ns);
void share_cpu_with_hog(uint64_t ns);
void wait_for_held_lock(uint64_t ns);

#endif
