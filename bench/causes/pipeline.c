/* Runs the pipeline that standard input describes, with faults planted in it. See plan.py.
 *
 *     step NAME PROCESS THREADS INPUTS NEXT_STEP OTHER_NEXT_STEP     (-1: none)
 *     send ID TIME_NS FAULT_KIND STEP COUNT NS
 *
 * A step is one or more threads that read one pipe, stamp NAME.in, work, and stamp NAME.out. With
 * two next steps it fans out, and with two inputs it merges. Messages enter at step 0, on time
 * whatever became of earlier ones.
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <whylate/record.h>
#include <whylate/stream.h>

#include "faults.h"

#define MAX_STEPS 8
#define MAX_THREADS 16
#define MAX_PROCESSES 4
#define MAX_MESSAGES (1U << 18)
#define WORK_NS 10000U

struct message {
    uint64_t id, branch;
    uint64_t time_ns;
    struct fault fault;
};

struct step {
    char name[16], in_stage[24], out_stage[24];
    int process, threads, inputs, next[2];
    int pipe[2];
    struct whylate_probe in, out;
};

static struct step steps[MAX_STEPS];
static int step_count;
static struct message messages[MAX_MESSAGES];
static size_t message_count;
static sem_t *threads_ready;

/* The first input of each merge. A pipeline has one merging thread at most. */
static uint64_t waiting_branches[MAX_MESSAGES];

static void pass_to(int step, const struct message *message)
{
    if (write(steps[step].pipe[1], message, sizeof *message) != sizeof *message) {
        err(1, "write");
    }
}

/* Returns false if the other input has yet to come. */
static bool merge(struct message *message)
{
    uint64_t *waiting = &waiting_branches[message->id % MAX_MESSAGES];
    if (!*waiting) {
        *waiting = message->branch;
        return false;
    }
    uint64_t merged = whylate_unique_id();
    WHYLATE_LINK(*waiting, merged);
    WHYLATE_LINK(message->branch, merged);
    message->branch = merged;
    return true;
}

static void suffer(struct step *step, const struct message *message)
{
    const struct fault *fault = &message->fault;
    if (fault->kind == SLEEP || fault->kind == BURST) {
        sleep_until(now_ns() + fault->ns);
    } else if (fault->kind == HELD_LOCK) {
        wait_for_held_lock(fault->ns);
    } else if (fault->kind == BUSY_LOOP) {
        loop_busily(fault->ns);
    } else if (fault->kind == HOG_AT_WORK) {
        share_cpu_with_hog(fault->ns);
    } else if (fault->kind == AWAIT_HOG) {
        await_hog();
    } else if (fault->kind == HOG_AT_WAKE_UP) {
        move_from_hog();
    }
    for (uint32_t i = 0; fault->kind == RETRY && i < fault->count; i++) {
        sleep_until(now_ns() + fault->ns);
        whylate_stamp(&step->in, message->branch, NULL);
    }
}

static void pass_on(const struct step *step, const struct message *message)
{
    for (int i = 0; i < 2 && step->next[i] >= 0; i++) {
        struct message copy = *message;
        if (step->next[1] >= 0) {
            copy.branch = whylate_unique_id();
            WHYLATE_LINK(message->branch, copy.branch);
        }
        pass_to(step->next[i], &copy);
    }
}

static void *run_thread(void *argument)
{
    struct step *step = argument;
    whylate_thread_begin(step->name);
    sem_post(threads_ready);
    struct message message;
    while (read(step->pipe[0], &message, sizeof message) == sizeof message) {
        if (step->inputs > 1 && !merge(&message)) {
            continue;
        }
        whylate_stamp(&step->in, message.branch, NULL);
        spin_for(WORK_NS);
        if (&steps[message.fault.step] == step) {
            suffer(step, &message);
        }
        whylate_stamp(&step->out, message.branch, NULL);
        pass_on(step, &message);
    }
    return NULL;
}

static void define_stage(struct whylate_probe *probe, const char *name)
{
    whylate_probe_define(whylate_recorder_default(), probe, &(struct whylate_event){.name = name});
}

/* Steps are in the order of flow, so when one has ended, its process writes no more to it. */
static void run_process(int process)
{
    pthread_t threads[MAX_STEPS][MAX_THREADS];
    for (int i = 0; i < step_count; i++) {
        for (int n = 0; steps[i].process == process && n < steps[i].threads; n++) {
            if (n == 0) {
                define_stage(&steps[i].in, steps[i].in_stage);
                define_stage(&steps[i].out, steps[i].out_stage);
            }
            pthread_create(&threads[i][n], NULL, run_thread, &steps[i]);
        }
    }
    for (int i = 0; i < step_count; i++) {
        close(steps[i].pipe[1]);
        for (int n = 0; steps[i].process == process && n < steps[i].threads; n++) {
            pthread_join(threads[i][n], NULL);
        }
    }
    exit(0);
}

static void send_all(void)
{
    uint64_t start_ns = now_ns();
    for (const struct message *message = messages; message < messages + message_count; message++) {
        sleep_until(start_ns + message->time_ns);
        if (message->fault.kind == HOG_AT_WAKE_UP) {
            wake_hog(message->fault.ns);
        }
        WHYLATE_STAMP("sent", message->id);
        pass_to(0, message);
    }
}

static long next_number(char **rest)
{
    return strtol(*rest, rest, 10);
}

static void read_step(struct step *step, char *rest)
{
    const char *name = strsep(&rest, " ");
    snprintf(step->name, sizeof step->name, "%s", name);
    snprintf(step->in_stage, sizeof step->in_stage, "%s.in", name);
    snprintf(step->out_stage, sizeof step->out_stage, "%s.out", name);
    int *numbers[] = {&step->process, &step->threads, &step->inputs, &step->next[0],
                      &step->next[1]};
    for (size_t i = 0; rest && i < sizeof numbers / sizeof *numbers; i++) {
        *numbers[i] = (int)next_number(&rest);
    }
    if (step->threads > MAX_THREADS || step->process >= MAX_PROCESSES || pipe(step->pipe) != 0) {
        errx(1, "cannot set up the step %s", step->name);
    }
}

static void read_message(struct message *message, char *rest)
{
    message->id = message->branch = (uint64_t)next_number(&rest);
    message->time_ns = (uint64_t)next_number(&rest);
    message->fault.kind = (uint32_t)next_number(&rest);
    message->fault.step = (uint32_t)next_number(&rest) % MAX_STEPS;
    message->fault.count = (uint32_t)next_number(&rest);
    message->fault.ns = (uint64_t)next_number(&rest);
}

static void read_plan(void)
{
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        if (strncmp(line, "step ", 5) == 0 && step_count < MAX_STEPS) {
            read_step(&steps[step_count++], line + 5);
        } else if (strncmp(line, "send ", 5) == 0 && message_count < MAX_MESSAGES) {
            read_message(&messages[message_count++], line + 5);
        } else {
            errx(1, "the plan is too long, or has a bad line: %s", line);
        }
    }
}

int main(void)
{
    start_hog();
    read_plan();
    threads_ready = mmap(NULL, sizeof *threads_ready, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (threads_ready == MAP_FAILED || sem_init(threads_ready, true, 0) != 0) {
        err(1, "shared semaphore");
    }
    pid_t children[MAX_PROCESSES];
    for (int process = 0; process < MAX_PROCESSES; process++) {
        children[process] = fork();
        if (children[process] == 0) {
            run_process(process);
        }
    }
    whylate_thread_begin("source");
    for (int i = 0; i < step_count; i++) {
        for (int n = 0; n < steps[i].threads; n++) {
            sem_wait(threads_ready);
        }
    }
    send_all();
    for (int i = 0; i < step_count; i++) {
        close(steps[i].pipe[1]);
    }
    for (int process = 0; process < MAX_PROCESSES; process++) {
        waitpid(children[process], NULL, 0);
    }
    return 0;
}
