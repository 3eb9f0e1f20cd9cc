/* Which descriptors are connections. None of these changes errno. */
#ifndef WLY_SOCKETS_DESCRIPTORS_H
#define WLY_SOCKETS_DESCRIPTORS_H

#include <sys/socket.h>

#include "sockets/connection.h"

/* At loading, and in a forked child. */
void wly_descriptors_own(void);

/* False in the child of vfork(), which shares the table but has descriptors of its own. */
bool wly_descriptors_are_ours(void);

/* Whether it records, and has ever had an accepted connection. */
bool wly_has_accepted(void);

void wly_descriptor_accepted(int descriptor);
void wly_descriptor_copied(int from, int to);

/* It has come from another process, and is a connection if that one accepted it. */
void wly_descriptor_inherited(int descriptor);

/* Before the call that closes them. */
void wly_descriptors_closing(unsigned first, unsigned last);

/* The process is ending. They stay connections, for whatever its other threads still do. */
void wly_descriptors_abandoned(void);

/* It turns out to have been closed in some way that was not seen. */
void wly_descriptor_stale(int descriptor);

/* The program will read it in a way that cannot be given a time of arrival. */
void wly_descriptor_drop_arrivals(int descriptor);

/* The program will read it with a bare system call that would show it the times. */
void wly_descriptor_read_bare(int descriptor);

/* Those of the message's SCM_RIGHTS, before it is sent or after it is received. */
void wly_descriptors_passed(const struct msghdr *message, bool were_received);

#endif
