// A daemon that gets into a state which no shell script can reach. Its argument names the state.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char stack[1 << 16];

static int sleep_for(void *microseconds) {
    do usleep(microseconds ? (long)microseconds : 900000);
    while (!microseconds);
    return 0;
}

// The caller is in state D until the child has slept that long, or for ever if the time is 0.
static void wait_in_kernel(long microseconds) {
    waitpid(clone(sleep_for, stack + sizeof stack, CLONE_VFORK | SIGCHLD, (void *)microseconds), NULL, 0);
}

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

int main(int count, char **arguments) {
    const char *state = count > 1 ? arguments[1] : "";
    if (!strcmp(state, "stuck")) wait_in_kernel(0);
    while (!strcmp(state, "busy")) wait_in_kernel(200000);
    if (!strcmp(state, "no-descriptors")) {
        while (dup(0) >= 0) continue;
    }
    if (!strcmp(state, "one-descriptor")) {
        while (dup(0) >= 0) continue;
        close(20);
    }
    if (!strcmp(state, "no-main-thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, idle, NULL);
        pthread_exit(NULL);
    }
    idle(NULL);
}
