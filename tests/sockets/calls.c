/* A server that is its own client. It prints what each call returns, so that a run with --sockets
 * can be compared with one without, and at the end how many requests it has sent.
 *
 * Usage: socket-calls tcp|unix [PART] */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/net_tstamp.h>
#include <linux/seccomp.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

ssize_t __read_chk(int fd, void *buf, size_t nbytes, size_t buflen);
ssize_t __recv_chk(int fd, void *buf, size_t n, size_t buflen, int flags);
ssize_t __recvfrom_chk(int fd, void *buf, size_t n, size_t buflen, int flags, __SOCKADDR_ARG addr,
                       socklen_t *addr_len);

#define UNTOUCHED EDOM
#define SHOW(call) (errno = UNTOUCHED, show(#call, (long)(call)))
#define READ_WAYS 11
#define WRITE_WAYS 11

static int listener, requests;
static struct sockaddr_storage address;
static socklen_t address_bytes = sizeof address;
static char bytes[64];

struct pair {
    int client, server;
};

static long show(const char *call, long result)
{
    printf("%s = %ld, errno %d\n", call, result, errno);
    return result;
}

/* The client's calls are bare, so that they are not taken for the server's calls to another. */
static struct pair new_pair(void)
{
    struct pair pair = {socket(address.ss_family, SOCK_STREAM, 0), -1};
    syscall(SYS_connect, pair.client, &address, address_bytes);
    static int way;
    pair.server = (int)(way % 3 == 0   ? SHOW(accept(listener, NULL, NULL))
                        : way % 3 == 1 ? SHOW(accept4(listener, NULL, NULL, 0))
                                       : SHOW(syscall(SYS_accept4, listener, NULL, NULL, 0)));
    way++;
    return pair;
}

static void ask(struct pair pair)
{
    requests += send(pair.client, "ask\n", 4, 0) == 4;
}

static void take_reply(struct pair pair)
{
    char reply[7] = "";
    recv(pair.client, reply, 6, MSG_WAITALL);
    printf("%s", reply);
}

static void answer(int server)
{
    SHOW(read(server, bytes, sizeof bytes));
    SHOW(write(server, "reply\n", 6));
}

static void exchange(struct pair pair)
{
    ask(pair);
    answer(pair.server);
    take_reply(pair);
}

static void close_pair(struct pair pair)
{
    SHOW(close(pair.server));
    close(pair.client);
}

static void receive_message(int server, size_t control_bytes, int flags)
{
    _Alignas(struct cmsghdr) char control[256];
    struct sockaddr_storage from;
    struct msghdr message = {&from,
                             sizeof from,
                             &(struct iovec){bytes, sizeof bytes},
                             1,
                             control_bytes ? control : NULL,
                             control_bytes,
                             0};
    SHOW(recvmsg(server, &message, flags));
    printf("name %u, control %zu, flags %d", message.msg_namelen, message.msg_controllen,
           message.msg_flags);
    const struct cmsghdr *first = CMSG_FIRSTHDR(&message);
    printf(", type %d of %zu\n", first ? first->cmsg_type : 0, first ? first->cmsg_len : 0);
}

static void read_in_way(int server, int way)
{
    struct iovec buffers[] = {{bytes, 1}, {bytes + 1, sizeof bytes - 1}};
    struct sockaddr_storage from;
    socklen_t from_bytes = sizeof from;
    int through[2];
    memset(bytes, 0, sizeof bytes);
    switch (way) {
    case 0:
        SHOW(read(server, bytes, 1));
        usleep(2000); /* the server's pause, and not the client's */
        SHOW(read(server, bytes + 1, 3));
        break;
    case 1:
        SHOW(readv(server, buffers, 2));
        break;
    case 2:
        SHOW(recv(server, bytes, sizeof bytes, MSG_PEEK));
        SHOW(recv(server, bytes, 4, MSG_WAITALL));
        break;
    case 3:
        SHOW(recvfrom(server, bytes, sizeof bytes, 0, (struct sockaddr *)&from, &from_bytes));
        printf("address of %u\n", from_bytes);
        break;
    case 4:
        receive_message(server, 0, MSG_PEEK);
        receive_message(server, 256, 0);
        break;
    case 5:
        SHOW(__read_chk(server, bytes, 8, sizeof bytes));
        break;
    case 6:
        SHOW(__recv_chk(server, bytes, 8, sizeof bytes, 0));
        break;
    case 7:
        SHOW(__recvfrom_chk(server, bytes, 8, sizeof bytes, 0, NULL, NULL));
        break;
    case 8:
        SHOW(preadv2(server, buffers, 2, -1, 0));
        break;
    case 9:
        SHOW(pipe(through));
        SHOW(splice(server, NULL, through[1], NULL, 64, 0));
        SHOW(read(through[0], bytes, sizeof bytes));
        close_pair((struct pair){through[0], through[1]});
        break;
    default: {
        struct mmsghdr message = {.msg_hdr = {.msg_iov = buffers, .msg_iovlen = 2}};
        SHOW(recvmmsg(server, &message, 1, 0, NULL));
        printf("flags %d\n", message.msg_hdr.msg_flags);
    }
    }
    printf("%s", bytes);
}

static void write_in_way(int server, int way)
{
    struct iovec buffers[] = {{"re", 2}, {"ply\n", 4}};
    struct mmsghdr message = {.msg_hdr = {.msg_iov = buffers, .msg_iovlen = 2}};
    int file = memfd_create("reply", 0);
    int through[2];
    SHOW(pwrite(file, "reply\n", 6, 0));
    switch (way) {
    case 0:
        SHOW(write(server, "reply\n", 6));
        break;
    case 1:
        SHOW(writev(server, buffers, 2));
        break;
    case 2:
        SHOW(send(server, "re", 2, MSG_MORE));
        SHOW(send(server, "ply\n", 4, 0));
        break;
    case 3:
        SHOW(sendto(server, "reply\n", 6, 0, NULL, 0));
        break;
    case 4:
        SHOW(sendmsg(server, &message.msg_hdr, 0));
        break;
    case 5:
        SHOW(sendmmsg(server, &message, 1, 0));
        break;
    case 6:
        SHOW(sendfile(server, file, NULL, 4096));
        break;
    case 7:
        SHOW(sendfile64(server, file, NULL, 6));
        break;
    case 8:
        SHOW(pwritev2(server, buffers, 2, -1, 0));
        break;
    case 9:
        SHOW(dprintf(server, "%s\n", "reply"));
        break;
    default:
        SHOW(pipe(through));
        SHOW(write(through[1], "reply\n", 6));
        SHOW(splice(through[0], NULL, server, NULL, 64, 0));
        close_pair((struct pair){through[0], through[1]});
    }
    close(file);
}

static void every_way(void)
{
    for (int reading = 0; reading < READ_WAYS; reading++) {
        struct pair pair = new_pair();
        for (int writing = 0; writing < WRITE_WAYS; writing++) {
            ask(pair);
            read_in_way(pair.server, reading);
            write_in_way(pair.server, writing);
            take_reply(pair);
        }
        close_pair(pair);
    }
}

static void edges(void)
{
    struct pair pair = new_pair();
    volatile int bad_count = -1;
    int flags = -1;
    SHOW(read(pair.server, bytes, 0));
    SHOW(readv(pair.server, &(struct iovec){bytes, 0}, 1));
    SHOW(readv(pair.server, &(struct iovec){bytes, 1}, bad_count));
    SHOW(recv(pair.server, bytes, 1, MSG_DONTWAIT));
    SHOW(read(-1, bytes, 1));
    SHOW(read(listener, bytes, 1));
    SHOW(close(1 << 30));
    SHOW(getsockopt(pair.server, SOL_SOCKET, SO_TIMESTAMPING, &flags, &(socklen_t){sizeof flags}));
    printf("timestamping %d\n", flags);
    /* The program's own times, with room for them, with too little, and with none. */
    SHOW(setsockopt(pair.server, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int)));
    usleep(50000); /* for the kernel to begin taking them */
    const size_t rooms[] = {256, 20, 0};
    for (size_t i = 0; i < 4; i++) {
        if (i == 3) {
            flags = SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE;
            SHOW(setsockopt(pair.server, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof flags));
        }
        ask(pair);
        receive_message(pair.server, rooms[i % 3], 0);
        SHOW(write(pair.server, "reply\n", 6));
        take_reply(pair);
    }
    close(pair.client);
    SHOW(read(pair.server, bytes, 1));
    SHOW(close(pair.server));
}

/* No call may touch `wild`, or more than 8 bytes of it. In HTTP, where the library looks at what
 * follows a reply. */
static void use_wild_pointer(void *wild)
{
    struct pair pair = new_pair();
    requests += send(pair.client, "GET / HTTP/1.1\r\n\r\n", 18, 0) == 18;
    SHOW(readv(pair.server, wild, 1));
    SHOW(recvmsg(pair.server, wild, 0));
    SHOW(recvmsg(pair.server, &(struct msghdr){.msg_iov = wild, .msg_iovlen = 1}, 0));
    SHOW(recvmmsg(pair.client, wild, 1, MSG_DONTWAIT, NULL));
    answer(pair.server);
    take_reply(pair);
    SHOW(writev(pair.server, wild, 1));
    SHOW(pwritev2(pair.server, wild, 1, -1, 0));
    SHOW(sendmsg(pair.server, &(struct msghdr){.msg_iov = wild, .msg_iovlen = 1}, 0));
    for (int i = 0; i < 2; i++) {
        int descriptor = i ? pair.client : pair.server;
        SHOW(sendmsg(descriptor, wild, 0));
        SHOW(sendmsg(descriptor, &(struct msghdr){.msg_control = wild, .msg_controllen = 24}, 0));
    }
    int other = socket(AF_INET, SOCK_STREAM, 0);
    int waits = epoll_create1(0);
    SHOW(connect(other, (struct sockaddr *)wild, sizeof(struct sockaddr_in)));
    SHOW(dup2(waits, 100)); /* the kernel reads no more of a set than there are descriptors */
    SHOW(select(101, wild, NULL, NULL, &(struct timeval){0}));
    SHOW(pselect(101, NULL, wild, NULL, &(struct timespec){0}, NULL));
    SHOW(poll(wild, 2, 0));
    SHOW(ppoll(wild, 2, &(struct timespec){0}, NULL));
    SHOW(epoll_pwait2(waits, &(struct epoll_event){0}, 1, wild, NULL));
    char *words[] = {"true", NULL};
    SHOW(execve("/bin/true", words, wild));
    SHOW(execve("/bin/true", words, (char *[]){wild, NULL}));
    SHOW(execvpe("/bin/true", words, wild));
    close_pair((struct pair){other, waits});
    exchange(pair);
    close_pair(pair);
}

/* The kernel finds these only when it has bytes to give, or to take. */
static void use_unwritable(void *wild)
{
    struct pair pair = new_pair();
    struct iovec buffer = {bytes, sizeof bytes};
    struct msghdr message = {NULL, 0, &buffer, 1, wild, 256, 0};
    SHOW(setsockopt(pair.server, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)));
    setsockopt(pair.server, IPPROTO_TCP, TCP_INQ, &(int){1}, sizeof(int));
    ask(pair);
    SHOW(read(pair.server, wild, 4));
    SHOW(recvfrom(pair.server, bytes, 4, MSG_PEEK, (struct sockaddr *)&address, wild));
    SHOW(recvfrom(pair.server, bytes, 4, MSG_PEEK, (struct sockaddr *)&address, &(socklen_t){~0U}));
    SHOW(recvmsg(pair.server, wild, MSG_PEEK | MSG_DONTWAIT));
    SHOW(recvmsg(pair.server, &message, 0));
    printf("control %zu, flags %d\n", message.msg_controllen, message.msg_flags);
    SHOW(write(pair.server, "reply\n", 6));
    take_reply(pair);
    close_pair(pair);
}

static void wild_pointers(void)
{
    size_t page_bytes = (size_t)getpagesize();
    char *pages = mmap(NULL, 3 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *wild = pages + page_bytes;
    mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
    mprotect(wild + page_bytes, page_bytes, PROT_READ);
    memset(pages, 'x', page_bytes);
    void *const all[] = {wild, wild - 8, (void *)8, (void *)-8L};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        use_wild_pointer(all[i]);
    }
    use_unwritable(wild);
    use_unwritable(wild + page_bytes);
    struct pair pair = new_pair();
    requests += send(pair.client, "GET / HTTP/1.1\r\n\r\n", 18, 0) == 18;
    answer(pair.server);
    SHOW(write(pair.server, wild, 20));
    SHOW(send(pair.server, wild, 20, 0));
    SHOW(sendto(pair.server, wild, 20, 0, NULL, 0));
    SHOW(writev(pair.server, &(struct iovec){wild, 20}, 1));
    close_pair(pair);
}

/* A file that gets a connection's number is no connection. */
static void use_a_file(void)
{
    int file = (int)SHOW(memfd_create("file", 0));
    for (int i = 0; i < 2; i++) {
        SHOW(write(file, "ask\n", 4));
        lseek(file, -4, SEEK_CUR);
        SHOW(read(file, bytes, sizeof bytes));
    }
    close(file);
}

static void descriptors(void)
{
    struct pair pair = new_pair();
    int copies[] = {(int)SHOW(dup(pair.server)), (int)SHOW(dup2(pair.server, 70)),
                    (int)SHOW(dup3(pair.server, 71, O_CLOEXEC)),
                    (int)SHOW(fcntl(pair.server, F_DUPFD_CLOEXEC, 80))};
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++) {
        ask(pair);
        SHOW(read(pair.server, bytes, sizeof bytes));
        SHOW(close(pair.server));
        pair.server = copies[i];
        SHOW(write(pair.server, "reply\n", 6));
        take_reply(pair);
    }
    close_pair(pair);
    for (int way = 0; way < 5; way++) {
        pair = new_pair();
        exchange(pair);
        int other = way == 4 ? open("/dev/zero", O_RDWR) : -1;
        if (way == 0) {
            SHOW(close(pair.server));
        } else if (way == 1) {
            SHOW(syscall(SYS_close, pair.server));
        } else if (way == 2) {
            SHOW(close_range((unsigned)pair.server, ~0U, 0));
        } else if (way == 3) {
            closefrom(pair.server);
        } else {
            SHOW(dup2(other, pair.server));
            answer(pair.server);
            close_pair((struct pair){other, pair.server});
        }
        use_a_file();
        close(pair.client);
    }
}

static struct pair signalled;

static void on_alarm(int signal)
{
    (void)signal;
}

static void serve_in_handler(int signal)
{
    (void)signal;
    int saved_errno = errno;
    char byte[6];
    if (send(signalled.client, "?", 1, 0) != 1 || read(signalled.server, byte, 1) != 1 ||
        write(signalled.server, "!", 1) != 1 || recv(signalled.client, byte, 1, 0) != 1) {
        abort();
    }
    errno = saved_errno;
}

static void note_cleanup(void *unused)
{
    (void)unused;
    puts("cleaned up");
}

static void *read_for_ever(void *pair)
{
    char byte;
    pthread_cleanup_push(note_cleanup, NULL);
    SHOW(read(((struct pair *)pair)->server, &byte, 1));
    pthread_cleanup_pop(0);
    return NULL;
}

static void interruptions(void)
{
    struct pair pair = new_pair();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    errno = 0;
    ssize_t count = read(pair.server, bytes, 1);
    int error = errno;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("interrupted: %zd, errno %d\n", count, error);
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, read_for_ever, &pair);
    usleep(20000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
    exchange(pair);
    close_pair(pair);
}

/* The handler's own requests are of one byte, and are not counted. */
static void storm(void)
{
    struct pair pair = new_pair();
    signalled = new_pair();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = serve_in_handler, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (int i = 0; i < 5000; i++) {
        ask(pair);
        if (read(pair.server, bytes, sizeof bytes) != 4 || write(pair.server, "reply\n", 6) != 6 ||
            recv(pair.client, bytes, 6, MSG_WAITALL) != 6) {
            abort();
        }
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void wait_for_child(void)
{
    int status;
    wait(&status);
    printf("child: %d\n", status);
}

static __attribute__((noinline)) void close_in_vfork(int descriptor)
{
    if (vfork() == 0) {    // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        close(descriptor); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
}

static void children(void)
{
    struct pair pair = new_pair();
    close_in_vfork(pair.server);
    wait_for_child();
    exchange(pair);
    /* The parent reads, and the child answers. */
    ask(pair);
    SHOW(read(pair.server, bytes, sizeof bytes));
    if (fork() == 0) {
        SHOW(write(pair.server, "reply\n", 6));
        _exit(0);
    }
    wait_for_child();
    take_reply(pair);
    /* The child closes its copy, and the parent answers. */
    ask(pair);
    SHOW(read(pair.server, bytes, sizeof bytes));
    if (fork() == 0) {
        _exit(close(pair.server));
    }
    wait_for_child();
    SHOW(write(pair.server, "reply\n", 6));
    take_reply(pair);
    /* As under inetd, also with a program that does not have the library. */
    for (int is_clean = 0; is_clean < 2; is_clean++) {
        ask(pair);
        requests -= is_clean;
        if (fork() == 0) {
            dup2(pair.server, STDIN_FILENO);
            execve("/proc/self/exe", (char *[]){"socket-calls", "inherited", NULL},
                   is_clean ? (char *[]){NULL} : environ);
            _exit(1);
        }
        wait_for_child();
        take_reply(pair);
    }
    exchange(pair);
    close_pair(pair);
}

/* As PostgreSQL does at a client's last word. */
static void farewells(void)
{
    for (int is_abrupt = 0; is_abrupt < 2; is_abrupt++) {
        struct pair pair = new_pair();
        ask(pair);
        if (fork() == 0) {
            SHOW(read(pair.server, bytes, sizeof bytes));
            (is_abrupt ? _exit : exit)(0);
        }
        wait_for_child();
        close_pair(pair);
    }
}

static void pass_descriptor(int through, int *descriptor, bool sends)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {NULL, 0, &(struct iovec){bytes, 1}, 1, control, sizeof control, 0};
    struct cmsghdr *head = CMSG_FIRSTHDR(&message);
    *head = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(head), descriptor, sizeof(int));
    SHOW(sends ? sendmsg(through, &message, 0) : recvmsg(through, &message, 0));
    memcpy(descriptor, CMSG_DATA(head), sizeof(int));
}

static void passing(void)
{
    int through[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, through);
    struct pair pair = new_pair();
    pass_descriptor(through[0], &pair.server, true);
    close(pair.server);
    pass_descriptor(through[1], &pair.server, false);
    exchange(pair);
    close_pair(pair);
}

/* The filter kills for the call that would stand in for read(). */
static void confinement(void)
{
    struct pair pair = new_pair();
    exchange(pair);
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_recvmsg, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    SHOW(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}));
    exchange(pair);
    exchange(new_pair());
}

static void bare_calls(void)
{
    struct pair pair = new_pair();
    exchange(pair);
    ask(pair);
    SHOW(syscall(SYS_read, pair.server, bytes, sizeof bytes));
    SHOW(syscall(SYS_write, pair.server, "reply\n", 6));
    take_reply(pair);
    close_pair(pair);
}

static void bare_message(void)
{
    struct pair pair = new_pair();
    exchange(pair);
    ask(pair);
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes}, .msg_iovlen = 1};
    SHOW(syscall(SYS_recvmsg, pair.server, &message, 0));
    printf("flags %d\n", message.msg_flags);
    close_pair(pair);
}

/* Without descriptors to spare, a child's recorder has something to say. */
static void serve_in_trouble(bool is_client_stderr)
{
    struct pair pair = new_pair();
    ask(pair);
    if (fork() == 0) {
        dup2(is_client_stderr ? pair.server : STDERR_FILENO, STDERR_FILENO);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
        answer(pair.server);
        _exit(0);
    }
    wait_for_child();
    take_reply(pair);
    close_pair(pair);
}

static void troubles(void)
{
    serve_in_trouble(true);
    serve_in_trouble(false);
}

static void streams(void)
{
    struct pair pair = new_pair();
    FILE *stream = fdopen(pair.server, "r");
    ask(pair);
    printf("%s", fgets(bytes, sizeof bytes, stream));
    SHOW(fclose(stream));
    use_a_file();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {{"every_way", every_way},
                 {"edges", edges},
                 {"wild_pointers", wild_pointers},
                 {"descriptors", descriptors},
                 {"interruptions", interruptions},
                 {"storm", storm},
                 {"children", children},
                 {"passing", passing},
                 {"confinement", confinement},
                 {"bare_calls", bare_calls},
                 {"bare_message", bare_message},
                 {"troubles", troubles},
                 {"streams", streams},
                 {"farewells", farewells}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2) {
        receive_message(STDIN_FILENO, 0, 0);
        return SHOW(write(STDIN_FILENO, "reply\n", 6)) != 6;
    }
    if (argc != 3) {
        return 2;
    }
    bool is_tcp = strcmp(argv[1], "tcp") == 0;
    struct sockaddr_in local = {is_tcp ? AF_INET : AF_UNIX, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    listener = (int)SHOW(socket(local.sin_family, SOCK_STREAM, 0));
    SHOW(bind(listener, (struct sockaddr *)&local, is_tcp ? sizeof local : sizeof(sa_family_t)));
    SHOW(listen(listener, 8));
    getsockname(listener, (struct sockaddr *)&address, &address_bytes);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (strcmp(argv[2], parts[i].name) == 0) {
            parts[i].run();
        }
    }
    SHOW(dup(listener));
    printf("%d\n", requests);
    return 0;
}
