/* A program with probes. Each line of its input makes it stamp 20 messages, one of them slow. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <whylate/record.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int next_id = 1;
static int wake_up[2];

/* It has held the lock, asleep, since long before anybody attached. */
static void *hold(void *unused)
{
    char byte;
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutex_lock(&table_lock);
    (void)!write(STDOUT_FILENO, "ready\n", 6);
    (void)!read(wake_up[0], &byte, 1);
    usleep(400000); /* for a collector that a full host lets look only now and then */
    pthread_mutex_unlock(&table_lock);
    return unused;
}

__attribute__((noinline)) void look_up(void)
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    next_id += 0;
}

static void stamp(int count, int locking)
{
    for (int i = 0; i < count; i++) {
        int id = next_id++;
        WHYLATE_BEGIN("request", id);
        if (i == locking) {
            (void)!write(wake_up[1], "", 1);
            look_up();
        }
        WHYLATE_END("reply", id);
        if (count <= 20) {
            usleep(1000);
        }
    }
}

static void *obey(void *unused)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        if (*line == 'f' && fork() == 0) {
            next_id = 50000;
            stamp(20, -1);
            usleep(200000);
            _exit(0);
        }
        wait(NULL);
        stamp(20, *line == 'l' ? 15 : -1);
        (void)!write(STDOUT_FILENO, "done\n", 5);
    }
    return unused;
}

/* With an argument, its first thread ends early. */
int main(int count, char **words)
{
    (void)words;
    pthread_t thread;
    stamp(10000, -1);
    if (pipe(wake_up) || pthread_create(&thread, NULL, hold, NULL)) {
        return 1;
    }
    if (count > 1 && pthread_create(&thread, NULL, obey, NULL) == 0) {
        pthread_exit(NULL);
    }
    obey(NULL);
    return 0;
}
