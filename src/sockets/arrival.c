#include "sockets/arrival.h"

#include <linux/net_tstamp.h>
#include <stdalign.h>
#include <string.h>

#include "format/clock.h"
#include "sockets/next.h"
#include "sockets/pointers.h"

/* The kernel keeps this flag, and has ignored it since 3.17. */
#define MARK SOF_TIMESTAMPING_SYS_HARDWARE
#define TIMES (SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE)

/* TCP has no control message of any size, nor one that holds descriptors. */
#define CONTROL_BYTES 256U

#define LONGEST_WAIT_NS (3600 * WLY_NS_PER_SECOND)

bool wly_is_timestamp_option(int level, int name)
{
    return level == SOL_SOCKET && (name == SO_TIMESTAMPING_OLD || name == SO_TIMESTAMPING_NEW);
}

bool wly_is_our_timestamping(int flags)
{
    return (flags & ~TIMES) == MARK;
}

static int timestamping_of(int descriptor)
{
    int flags = 0;
    WLY_NEXT(getsockopt)
    (descriptor, SOL_SOCKET, SO_TIMESTAMPING, &flags, &(socklen_t){sizeof flags});
    return flags;
}

bool wly_mark_accepted(int descriptor, bool with_times)
{
    int flags = timestamping_of(descriptor);
    return (!flags || wly_is_our_timestamping(flags)) &&
           WLY_NEXT(setsockopt)(descriptor, SOL_SOCKET, SO_TIMESTAMPING,
                                &(int){with_times ? MARK | TIMES : MARK}, sizeof flags) == 0;
}

bool wly_is_marked_accepted(int descriptor)
{
    return wly_is_our_timestamping(timestamping_of(descriptor));
}

/* As the kernel does it: one that does not fit is cut short, and one that cannot be written is left
 * out. Returns the bytes now used. */
static size_t pass_on(struct msghdr *message, size_t used, const struct cmsghdr *control)
{
    size_t room = message->msg_control ? message->msg_controllen - used : 0;
    message->msg_flags |= room < control->cmsg_len ? MSG_CTRUNC : 0;
    if (room < sizeof *control) {
        return used;
    }
    struct cmsghdr head = *control;
    head.cmsg_len = room < head.cmsg_len ? room : head.cmsg_len;
    if (!wly_is_writable((char *)message->msg_control + used, head.cmsg_len)) {
        return used;
    }
    memcpy((char *)message->msg_control + used, control, head.cmsg_len);
    memcpy((char *)message->msg_control + used, &head, sizeof head);
    size_t space = CMSG_ALIGN(control->cmsg_len);
    return used + (room < space ? room : space);
}

ssize_t wly_receive_timed(int descriptor, struct msghdr *message, int flags, uint64_t *realtime_ns)
{
    alignas(struct cmsghdr) char controls[CONTROL_BYTES];
    struct msghdr own = *message;
    own.msg_control = controls;
    own.msg_controllen = sizeof controls;
    ssize_t count = WLY_NEXT(recvmsg)(descriptor, &own, flags);
    if (count < 0) {
        return count;
    }
    message->msg_namelen = own.msg_namelen;
    message->msg_flags = own.msg_flags;
    size_t used = 0;
    for (struct cmsghdr *control = CMSG_FIRSTHDR(&own); control;
         control = CMSG_NXTHDR(&own, control)) {
        if (wly_is_timestamp_option(control->cmsg_level, control->cmsg_type)) {
            struct timespec time;
            memcpy(&time, CMSG_DATA(control), sizeof time);
            *realtime_ns = (uint64_t)time.tv_sec * WLY_NS_PER_SECOND + (uint64_t)time.tv_nsec;
        } else {
            used = pass_on(message, used, control);
        }
    }
    message->msg_controllen = used;
    return count;
}

/* The coarse clocks tick together, so their difference is exact unless a tick comes between. */
static uint64_t wall_clock_lead_ns(uint64_t expected_ns)
{
    for (;;) {
        uint64_t before_ns = wly_clock_ns(CLOCK_MONOTONIC_COARSE);
        uint64_t lead_ns = wly_clock_ns(CLOCK_REALTIME_COARSE) - before_ns;
        if (lead_ns == expected_ns || wly_clock_ns(CLOCK_MONOTONIC_COARSE) == before_ns) {
            return lead_ns;
        }
    }
}

uint64_t wly_arrival_ns(uint64_t realtime_ns, uint64_t now_ns)
{
    static uint64_t known_lead_ns, set_at_ns;
    uint64_t earlier_lead_ns = __atomic_load_n(&known_lead_ns, __ATOMIC_ACQUIRE);
    uint64_t lead_ns = wall_clock_lead_ns(earlier_lead_ns);
    if (lead_ns != earlier_lead_ns) {
        __atomic_store_n(&set_at_ns, earlier_lead_ns ? now_ns : 0, __ATOMIC_RELAXED);
        __atomic_store_n(&known_lead_ns, lead_ns, __ATOMIC_RELEASE);
    }
    uint64_t arrival_ns = realtime_ns - lead_ns;
    bool is_sound = realtime_ns && now_ns - arrival_ns < LONGEST_WAIT_NS &&
                    arrival_ns > __atomic_load_n(&set_at_ns, __ATOMIC_RELAXED);
    return is_sound ? arrival_ns : 0;
}
