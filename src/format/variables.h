/* The environment, as far as a process may believe it. */
#ifndef WLY_FORMAT_VARIABLES_H
#define WLY_FORMAT_VARIABLES_H

/* Root lists there, one absolute path to a line, the programs with file capabilities that their
 * users may record. */
#define WLY_RECORDABLE_LIST "/etc/whylate/recordable"

enum wly_trust {
    WLY_TRUSTED,
    WLY_UNLISTED,  /* it gained capabilities at exec, but none that gives access to files */
    WLY_PRIVILEGED /* it is set-user-id, set-group-id, or has other capabilities */
};

/* Whether whoever started this process may choose where it writes. Settled at the first call. */
enum wly_trust wly_trust_in_variables(void);

/* As getenv(), or NULL in a process that may not trust them. */
const char *wly_variable(const char *name);

#endif
