#include "collect/evidence/sockets.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "collect/family.h"
#include "collect/proc.h"
#include "format/clock.h"

#define MAX_NAMES 4096U

/* A table takes milliseconds to read, or far more on a busy server: a hundredth of the time. */
#define PAUSE_PER_SEARCH 100U
#define FREE_SEARCHES_NS WLY_NS_PER_SECOND

/* The address is in words of eight hexadecimal digits, each as it lies in memory. */
static char *word_address(const char *protocol, const char *digits, unsigned port)
{
    uint32_t words[4] = {0};
    size_t count = strlen(digits) / 8;
    for (size_t i = 0; i < count; i++) {
        char word[9] = "";
        memcpy(word, digits + 8 * i, 8);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    char address[INET6_ADDRSTRLEN] = "";
    inet_ntop(count == 1 ? AF_INET : AF_INET6, words, address, sizeof address);
    return count == 1 ? wly_format_text("%.3s %s:%u", protocol, address, port)
                      : wly_format_text("%.3s [%s]:%u", protocol, address, port);
}

/* One without a peer is named by its own address. */
static char *name_in_line(const char *table, const char *line, const char *inode)
{
    char found[24], own[33], own_port[8], peer[33], peer_port[8], path[112];
    if (strcmp(table, "unix") == 0) {
        bool has_path = sscanf(line, "%*s %*s %*s %*s %*s %*s %23s %111s", found, path) == 2;
        return has_path && strcmp(found, inode) == 0 ? wly_format_text("unix %s", path) : NULL;
    }
    if (sscanf(line, "%*s %32[^:]:%7s %32[^:]:%7s %*s %*s %*s %*s %*s %*s %23s", own, own_port,
               peer, peer_port, found) != 5 ||
        strcmp(found, inode) != 0) {
        return NULL;
    }
    unsigned port = (unsigned)strtoul(peer_port, NULL, 16);
    return port ? word_address(table, peer, port)
                : word_address(table, own, (unsigned)strtoul(own_port, NULL, 16));
}

static char *search_tables(uint32_t pid, uint64_t number)
{
    static const char *const tables[] = {"unix", "tcp", "udp", "tcp6", "udp6"};
    char inode[24];
    snprintf(inode, sizeof inode, "%" PRIu64, number);
    char *name = NULL;
    for (size_t i = 0; !name && i < WLY_COUNT_OF(tables); i++) {
        char *text = wly_read_whole_text("/proc/%u/net/%s", wly_living_thread(pid), tables[i]);
        for (char *rest = text, *line; !name && (line = strsep(&rest, "\n"));) {
            name = strstr(line, inode) ? name_in_line(tables[i], line, inode) : NULL;
        }
        free(text);
    }
    return name;
}

/* A client of a Unix socket has no path; the end that the server accepted has. Returns the inode of
 * that end, or 0. */
static uint64_t unix_peer_of(uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req request;
    } question = {{.nlmsg_len = sizeof question,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
                  {.sdiag_family = AF_UNIX,
                   .udiag_ino = (uint32_t)inode,
                   .udiag_show = UDIAG_SHOW_PEER,
                   .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg socket;
        struct nlattr first;
        uint32_t peer;
    } answer = {0};
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel >= 0) {
        send(kernel, &question, sizeof question, 0);
        recv(kernel, &answer, sizeof answer, MSG_DONTWAIT);
        close(kernel);
    }
    return answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   answer.first.nla_type == UNIX_DIAG_PEER
               ? answer.peer
               : 0;
}

/* Not the time that passes, most of which is others' on a full host. */
static uint64_t own_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * WLY_NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t wly_socket_of_link(const char *link)
{
    return strncmp(link, "socket:[", 8) == 0 ? wly_number_after(link, "[") : 0;
}

char *wly_name_file(struct wly_sockets *sockets, uint32_t pid, const char *link)
{
    uint64_t inode = wly_socket_of_link(link);
    char *name = inode ? wly_map_get_pointer(&sockets->names, inode, 0) : NULL;
    uint64_t start_ns = wly_now_ns();
    if (inode && !name && start_ns + FREE_SEARCHES_NS >= sockets->next_search_ns) {
        if (sockets->names.count == MAX_NAMES) {
            wly_sockets_free(sockets);
        }
        uint64_t cpu_ns = own_cpu_ns();
        name = search_tables(pid, inode);
        uint64_t peer = name ? 0 : unix_peer_of(inode);
        name = peer ? search_tables(pid, peer) : name;
        name = name ? name : wly_copy_text(link);
        wly_map_put(&sockets->names, inode, 0, (uintptr_t)name);
        sockets->next_search_ns =
            WLY_MAX(sockets->next_search_ns, start_ns) + (own_cpu_ns() - cpu_ns) * PAUSE_PER_SEARCH;
    }
    return wly_copy_text(name ? name : link);
}

void wly_sockets_free(struct wly_sockets *sockets)
{
    for (size_t i = 0; i < sockets->names.capacity; i++) {
        free((void *)(uintptr_t)sockets->names.slots[i].value);
    }
    wly_map_free(&sockets->names);
    sockets->names = (struct wly_map){0};
}
