/* How the libraries above the probes report a failure. */
#ifndef WHYLATE_ERROR_H
#define WHYLATE_ERROR_H

/* A function that takes one of these returns -1 or NULL on failure, and leaves a message that names
 * the file, the cause and the remedy. The pointer may be NULL. */
struct whylate_error {
    char message[1024];
};

#endif
