/* Many writers at once, in a program that needs shared memory itself:
 *
 *     crowd WRITERS STAMPS OWN_MIB [named] [processes] [old-kernel]
 *
 * While all writers are alive it fills OWN_MIB in WHYLATE_SHM_DIR, where lack of room is a SIGBUS.
 * It prints the most page faults that a first stamp took.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <whylate/record.h>

static char **words;
static uint64_t stamps;
static struct {
    pthread_barrier_t barrier;
    long most_faults;
} * common;

static bool has_word(const char *word)
{
    char **at = words;
    while (*at && strcmp(*at, word) != 0) {
        at++;
    }
    return *at != NULL;
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static void *write_stamps(void *unused)
{
    if (has_word("named")) {
        whylate_thread_begin("writer");
    }
    long faults = page_faults();
    for (uint64_t id = 0; id < stamps; id++) {
        WHYLATE_STAMP("tick", id);
        faults = id ? faults : page_faults() - faults;
    }
    for (long most = 0; faults > most && !__atomic_compare_exchange_n(&common->most_faults, &most,
                                                                      faults, false, 0, 0);) {
    }
    pthread_barrier_wait(&common->barrier);
    pthread_barrier_wait(&common->barrier);
    return unused;
}

/* As a kernel from before MADV_POPULATE_WRITE answers it. */
static void refuse_madvise(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        exit(3);
    }
}

static void fill_own_memory(size_t bytes)
{
    const char *directory = getenv("WHYLATE_SHM_DIR");
    int file = directory ? open(directory, O_TMPFILE | O_RDWR, 0600) : -1;
    void *memory = file >= 0 && ftruncate(file, (off_t)bytes) == 0
                       ? mmap(NULL, bytes, PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        exit(3);
    }
    memset(memory, 1, bytes);
    munmap(memory, bytes);
    close(file);
}

int main(int argc, char **argv)
{
    common = mmap(NULL, sizeof *common, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc < 4 || common == MAP_FAILED) {
        return 2;
    }
    words = argv + 4;
    unsigned writers = (unsigned)strtoul(argv[1], NULL, 10);
    stamps = strtoull(argv[2], NULL, 10);
    size_t own_bytes = strtoull(argv[3], NULL, 10) << 20;
    if (has_word("old-kernel")) {
        refuse_madvise();
    }
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&common->barrier, &shared, writers + 1);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    for (unsigned i = 0; i < writers; i++) {
        pthread_t thread;
        if (!has_word("processes")) {
            if (pthread_create(&thread, &small, write_stamps, NULL) != 0) {
                return 3;
            }
        } else if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            write_stamps(NULL);
            return 0;
        }
    }
    pthread_barrier_wait(&common->barrier);
    if (own_bytes) {
        fill_own_memory(own_bytes);
    }
    pthread_barrier_wait(&common->barrier);
    while (wait(NULL) > 0) {
    }
    printf("%ld\n", common->most_faults);
    return 0;
}
