/* The edge loop: each delivered uplink frame is a job for its env's servers, and a job's result
 * goes back to the UE as a command. Times are nanoseconds of the run, and steps are the network's.
 */
#ifndef WHYLATE_NR_EDGE_H
#define WHYLATE_NR_EDGE_H

#include <stdbool.h>
#include <stdint.h>

struct nr_job {
    int64_t capture_step;
    int64_t arrival_ns, deadline_ns;
    double left_ns; /* of its service, were it alone on a server */
    int ue, queue_index, size_class;
    bool is_started;

    /* The trace's own */
    int64_t number; /* of its frame, or -1 */
    int64_t told_ns;
    double told_left_ns;
};

/* A result, and the command that it becomes. */
struct nr_command {
    int64_t capture_step; /* -1 for none */
    int64_t edge_ns, done_ns;
    int64_t due_ns; /* at the UE; NR_NEVER while it waits for the downlink */
    int32_t serial; /* of its downlink frame; 0 until it has one */
    int64_t number; /* the trace's own, as in a job */
};

/* One UE's loop. The counts and `result` are of the current step. */
struct nr_loop {
    struct nr_command result, held;
    int command_count;
    int32_t last_serial;
    int done, dropped_full, dropped_late, dropped_commands;
    bool has_new_command;
};

struct nr_edge {
    uint64_t service_random, return_random;
    int job_count;
};

#endif
