/* The records of a request. Every time is on CLOCK_MONOTONIC. */
#ifndef WLY_SOCKETS_STAMPS_H
#define WLY_SOCKETS_STAMPS_H

#include <stdbool.h>
#include <stdint.h>

/* The comments give each stage's fields. */
enum wly_socket_stage {
    WLY_AT_ARRIVE,
    WLY_AT_READ,       /* peer, request_bytes */
    WLY_AT_FIRST_READ, /* the same, of a request with no known arrival */
    WLY_AT_HANDLED,
    WLY_AT_CALL,            /* server */
    WLY_AT_RETURN,          /* server */
    WLY_AT_WRITE,           /* request_bytes, reply_bytes */
    WLY_AT_REPLY,           /* the same */
    WLY_AT_CLOSE,           /* the same */
    WLY_AT_ABANDONED,       /* the same; a drop */
    WLY_AT_MAYBE_ABANDONED, /* the same */
    WLY_SOCKET_STAGES
};

enum wly_socket_doubt {
    WLY_UNDOUBTED,
    WLY_MAY_BE_PIPELINED,
    WLY_MAY_BE_PUSHED,
    WLY_MAY_BE_SEVERAL,
    WLY_SOCKET_DOUBTS
};

/* At loading. The program may clear its environment before it serves anything. */
void wly_stamps_prepare(const char *capture_directory);

/* Starts this process's recorder, if that has not been tried. Returns whether it is on. */
bool wly_stamps_start(void);

bool wly_stamps_have_started(void);

/* Starts it with rings for threads to come. */
void wly_stamps_start_serving(void);

/* Gives the calling thread its ring, so that the time which that takes is named as the recorder's.
 */
void wly_stamps_attach(void);

/* Lets a user that the process is about to become go on adding rings. */
void wly_stamps_hand_to(uint32_t uid);

/* After this, not even a thread's end calls the recorder. */
void wly_stamps_stop(void);

void wly_stamps_forget_parent(void);

uint64_t wly_new_request_id(void);

/* A text goes in as its address. Values that the stage has no field for are ignored. */
void wly_stamp(enum wly_socket_stage stage, enum wly_socket_doubt doubt, uint64_t time_ns,
               uint64_t id, uint64_t first, uint64_t second);

void wly_stamp_loop(bool waits);

/* `how` completes "Requests or replies are missing: ". */
void wly_tell_of_unseen(const char *how);

#endif
