/* Per-thread rings: their directory, their size from the environment, and the process's counter. */
#include <errno.h>

#include <whylate/detail/warn.h>

#include "rings.h"

#ifndef LATREC_TLS_ENTRIES_LOG2
#define LATREC_TLS_ENTRIES_LOG2 18
#endif
#define MIN_ENTRIES_LOG2 12
#define MAX_ENTRIES_LOG2 28
#define SIZE_VARIABLE "LATREC_ENTRIES_LOG2"
#define VARIABLE_BYTES 128
#define DIRECTORY_BYTES 512

/* Programs may use a thread's latrec_t after the thread has ended, so none is ever freed. */
struct thread_ring {
    latrec_t ring;
    struct thread_ring *next;
};

static latrec_t disabled_ring;
__thread latrec_t *latrec_tls = &disabled_ring;

static struct thread_ring *thread_rings;
static char default_directory[DIRECTORY_BYTES] = LATREC_DEFAULT_DIR;
static char chosen_directory[DIRECTORY_BYTES];

static void set_directory(char directory[DIRECTORY_BYTES], const char *value)
{
    wly_latrec_lock();
    snprintf(directory, DIRECTORY_BYTES, "%s", value ? value : "");
    wly_latrec_unlock();
}

void latrec_set_default_dir_(const char *dir)
{
    set_directory(default_directory, dir);
}

void latrec_set_output_dir(const char *dir)
{
    set_directory(chosen_directory, dir);
}

uint64_t latrec_seq_next(void)
{
    static uint64_t last_seq;
    return __atomic_add_fetch(&last_seq, 1, __ATOMIC_RELAXED);
}

/* 0 if the variable is unset or not valid. */
static unsigned entries_log2_in(const char *variable)
{
    const char *text = getenv(variable);
    if (!text || !*text) {
        return 0;
    }
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < MIN_ENTRIES_LOG2 || value > MAX_ENTRIES_LOG2) {
        whylate_warn("%s=%s is ignored; give a whole number from %d to %d", variable, text,
                     MIN_ENTRIES_LOG2, MAX_ENTRIES_LOG2);
        return 0;
    }
    return (unsigned)value;
}

static unsigned entries_log2_for(const char *role)
{
    char variable[VARIABLE_BYTES];
    unsigned entries_log2 = 0;
    if (snprintf(variable, sizeof variable, SIZE_VARIABLE "_%s", role) < VARIABLE_BYTES) {
        /* Not toupper(), which follows the program's locale. */
        for (char *at = variable; *at; at++) {
            if (*at >= 'a' && *at <= 'z') {
                *at = (char)(*at - 'a' + 'A');
            } else if ((*at < 'A' || *at > 'Z') && (*at < '0' || *at > '9')) {
                *at = '_';
            }
        }
        entries_log2 = entries_log2_in(variable);
    }
    entries_log2 = entries_log2 ? entries_log2 : entries_log2_in(SIZE_VARIABLE);
    return entries_log2 ? entries_log2 : LATREC_TLS_ENTRIES_LOG2;
}

static void open_ring(latrec_t *ring, const char *role)
{
    static bool has_complained;
    const char *directory = chosen_directory[0] ? chosen_directory : default_directory;
    unsigned entries_log2 = entries_log2_for(role);
    if (wly_latrec_start(directory)) {
        const char *size = getenv("WHYLATE_RING_SIZE");
        wly_latrec_open_thread(ring, role, entries_log2, size && *size);
        return;
    }
    /* The probes have one directory, so a thread with another gets a stream of its own. */
    char name[WHYLATE_MAX_ROLE_BYTES + 1];
    snprintf(name, sizeof name, "%.80s.%d", role, (int)gettid());
    if (!wly_latrec_open_stream(ring, directory, name, entries_log2) && !has_complained) {
        whylate_warn("%s: %s; %s records nothing. Give latrec_set_output_dir() a directory "
                     "that this program can write to, and whose parent exists",
                     directory, strerror(errno), role);
        has_complained = true;
    }
}

latrec_t *latrec_tls_open_as(const char *role)
{
    if (latrec_tls != &disabled_ring) {
        return latrec_tls;
    }
    int saved_errno = errno;
    struct thread_ring *own = calloc(1, sizeof *own);
    if (own) {
        wly_latrec_lock();
        own->next = thread_rings;
        thread_rings = own;
        open_ring(&own->ring, role && *role ? role : program_invocation_short_name);
        wly_latrec_unlock();
        latrec_tls = &own->ring;
    }
    errno = saved_errno;
    return latrec_tls;
}

latrec_t *latrec_tls_open(void)
{
    return latrec_tls_open_as(NULL);
}
