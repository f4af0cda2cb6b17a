#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_S = 1000000000, N_YIELDS = 100 };
#define NAP_S 100e-6

static struct timespec later(struct timespec start, double seconds) {
    const int64_t ns = start.tv_nsec + (int64_t)(seconds * NS_PER_S);
    return (struct timespec){.tv_sec = start.tv_sec + ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

void qw_mutex_lock(qw_mutex *mutex) {
    (void)pthread_mutex_lock(mutex);
}

void qw_mutex_unlock(qw_mutex *mutex) {
    (void)pthread_mutex_unlock(mutex);
}

void qw_fork_lock_take(qw_fork_lock *lock) {
    const int64_t own = qw_process_id();
    for (int n_tries = 0; atomic_exchange(&lock->holder, own) == own;) {
        if (n_tries++ < N_YIELDS)
            qw_thread_yield();
        else
            qw_thread_sleep(NAP_S);
    }
}

void qw_fork_lock_release(qw_fork_lock *lock) {
    lock->holder = 0;
}

void qw_condition_wait(qw_condition *condition, qw_mutex *held) {
    (void)pthread_cond_wait(condition, held);
}

bool qw_condition_wait_for(qw_condition *condition, qw_mutex *held, double seconds) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    const struct timespec until = later(now, seconds);
    return pthread_cond_timedwait(condition, held, &until) == 0;
}

void qw_condition_wake_all(qw_condition *condition) {
    (void)pthread_cond_broadcast(condition);
}

void qw_once_run(qw_once *once, void (*function)(void)) {
    (void)pthread_once(once, function);
}

static void *enter(void *argument) {
    const qw_thread *thread = argument;
    thread->function(thread->argument);
    return NULL;
}

int qw_thread_start(qw_thread *thread, void (*function)(void *), void *argument) {
    thread->function = function;
    thread->argument = argument;
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before); /* a new thread inherits the mask */
    const int result = pthread_create(&thread->handle, NULL, enter, thread);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

void qw_thread_join(qw_thread *thread) {
    (void)pthread_join(thread->handle, NULL);
}

void qw_thread_yield(void) {
    (void)sched_yield();
}

void qw_thread_sleep(double seconds) {
    const struct timespec length = later((struct timespec){0}, seconds);
    (void)nanosleep(&length, NULL);
}

int64_t qw_process_id(void) {
    return getpid();
}

bool qw_process_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    return pthread_atfork(before, in_parent, in_child) == 0;
}
