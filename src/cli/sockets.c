#include "cli/sockets.h"

#include <linux/net_tstamp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/executable.h"
#include "format/sockets.h"

/* The kernel times packets only while some socket asks for that. This one, which has no address,
 * asks from before the first connection, whose request may come before it is accepted. */
static int timing_socket = -1;

/* Why the library cannot work in that command, or NULL. */
static const char *obstacle_in(const char *word)
{
    static const char *const obstacles[] = {
        [WLY_LINKAGE_STATIC] = "is linked statically, so no library can stand in for its socket "
                               "calls. Link it dynamically, or record it with --function",
        [WLY_LINKAGE_GO] = "is a Go program, which makes its socket calls without the C library, "
                           "so no library can stand in for them. Give whylate its spans instead",
        [WLY_LINKAGE_FOREIGN] = "is not a 64-bit program for the GNU C library, so it cannot load "
                                "whylate's. Stamp it with probes instead",
    };
    char *path = wly_find_command(word);
    const char *obstacle = !path ? NULL
                           : wly_gains_privileges(path)
                               ? "gains privileges as it starts, so it ignores LD_PRELOAD. Record "
                                 "it as the user that it runs as, or a copy without capabilities"
                               : obstacles[wly_linkage_of_file(path)];
    free(path);
    return obstacle;
}

/* Beside the command's own directory, as installed or in a build tree. The caller frees it. */
static char *find_library_directory(void)
{
    static const char *const places[] = {WLY_LIBRARIES_FROM_COMMAND, "../lib"};
    char *command = realpath("/proc/self/exe", NULL);
    char *directory = NULL;
    for (size_t i = 0; command && !directory && i < WLY_COUNT_OF(places); i++) {
        char *path = wly_format_text("%.*s/%s/whylate/" WLY_SOCKETS_LIBRARY,
                                     (int)(strrchr(command, '/') - command), command, places[i]);
        directory = realpath(path, NULL);
        free(path);
    }
    free(command);
    if (directory) {
        *strrchr(directory, '/') = '\0';
    }
    return directory;
}

static void append_to_variable(const char *name, const char *item)
{
    const char *items = getenv(name);
    char *value = items && *items ? wly_format_text("%s:%s", items, item) : wly_copy_text(item);
    setenv(name, value, 1);
    free(value);
}

/* Last, so that a library which is preloaded already still sees the program's calls as they are. */
static void preload_from(const char *directory)
{
    bool has_space = strchr(directory, ' '); /* which would end a name in LD_PRELOAD */
    char *path = wly_format_text("%s/" WLY_SOCKETS_LIBRARY, directory);
    append_to_variable("LD_PRELOAD", has_space ? WLY_SOCKETS_LIBRARY : path);
    if (has_space) {
        append_to_variable("LD_LIBRARY_PATH", directory);
    }
    free(path);
    /* A program that is built with it would otherwise refuse to start. */
    append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
}

static void name_standard_error(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) == 0) {
        char *name = wly_format_text("%llu:%llu", (unsigned long long)status.st_dev,
                                     (unsigned long long)status.st_ino);
        setenv(WLY_SOCKETS_STDERR, name, 1);
        free(name);
    }
}

bool wly_preload_sockets(const struct wly_arguments *arguments)
{
    if (!wly_flag(arguments, "sockets")) {
        return true;
    }
    if (!arguments->operand_count) {
        wly_complain("--sockets needs to start the program, since it preloads a library");
        return false;
    }
    const char *obstacle = obstacle_in(arguments->operands[0]);
    if (obstacle) {
        wly_complain("--sockets: %s %s", arguments->operands[0], obstacle);
        return false;
    }
    char *directory = find_library_directory();
    bool is_usable = directory && !strpbrk(directory, ":;");
    if (is_usable) {
        preload_from(directory);
        name_standard_error();
        int flags = SOF_TIMESTAMPING_RX_SOFTWARE;
        timing_socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        setsockopt(timing_socket, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof flags);
    } else if (directory) {
        wly_complain("--sockets: nothing can be preloaded from %s; install whylate in a path "
                     "without ':' and ';'",
                     directory);
    } else {
        wly_complain("--sockets needs " WLY_LIBRARIES_FROM_COMMAND "/whylate/" WLY_SOCKETS_LIBRARY
                     ", from the directory of this command; install all of whylate");
    }
    free(directory);
    return is_usable;
}

void wly_end_sockets(void)
{
    if (timing_socket >= 0) {
        close(timing_socket);
        timing_socket = -1;
    }
}

static bool has_requests(const struct whylate_reader *reader)
{
    for (uint32_t i = 0; i < whylate_reader_event_count(reader); i++) {
        const struct whylate_event *event = whylate_reader_event(reader, i);
        if (event->kind == WHYLATE_KIND_STAGE && wly_is_socket_event(event)) {
            return true;
        }
    }
    return false;
}

/* Without a capture to ask, `reader` is NULL. */
static void explain_no_requests(const struct wly_arguments *arguments,
                                const struct whylate_reader *reader)
{
    bool has_listened = reader && whylate_reader_property(reader, WLY_SOCKETS_LISTENED);
    /* Any word, since the server may follow taskset or the like. */
    for (size_t i = 0; !has_listened && i < arguments->operand_count; i++) {
        const char *obstacle = obstacle_in(arguments->operands[i]);
        if (obstacle) {
            wly_complain("0 requests: %s %s", arguments->operands[i], obstacle);
            return;
        }
    }
    if (!has_listened) {
        wly_complain("0 requests: %s. A server is not seen if it is static, written in Go, started "
                     "with another user or a clean environment, or confined by seccomp",
                     reader ? "no process was seen to listen on a TCP or Unix socket"
                            : "none was seen");
    }
    if (has_listened || !reader) {
        wly_complain("%s no client sent one, or the server reads through io_uring, which cannot be "
                     "seen, or it forked after changing its user; then record it as that user",
                     reader ? "0 requests, though a process listened. Either" : "otherwise");
    }
}

bool wly_report_sockets(const struct wly_arguments *arguments, const struct whylate_reader *reader,
                        bool has_records)
{
    if (!wly_flag(arguments, "sockets")) {
        return false;
    }
    const char *unseen = reader ? whylate_reader_property(reader, WLY_SOCKETS_UNSEEN) : NULL;
    if (unseen) {
        wly_complain("requests or replies are missing: %s", unseen);
        return !has_records;
    }
    if (reader ? has_requests(reader) : has_records) {
        return false;
    }
    explain_no_requests(arguments, reader);
    return true;
}
