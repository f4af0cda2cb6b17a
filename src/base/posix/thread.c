#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_S = 1000000000 };

static struct timespec later(struct timespec start, double seconds) {
    const int64_t ns = start.tv_nsec + (int64_t)(seconds * NS_PER_S);
    return (struct timespec){.tv_sec = start.tv_sec + ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

void qw_mutex_lock(qw_mutex *mutex) {
    (void)pthread_mutex_lock(mutex);
}

bool qw_mutex_try_lock(qw_mutex *mutex) {
    return pthread_mutex_trylock(mutex) == 0;
}

void qw_mutex_unlock(qw_mutex *mutex) {
    (void)pthread_mutex_unlock(mutex);
}

void qw_shared_mutex_lock(qw_shared_mutex *mutex, bool alone) {
    (void)(alone ? pthread_rwlock_wrlock(mutex) : pthread_rwlock_rdlock(mutex));
}

void qw_shared_mutex_unlock(qw_shared_mutex *mutex, bool alone) {
    (void)alone;
    (void)pthread_rwlock_unlock(mutex);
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
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    int result = pthread_attr_init(&attributes);
    if (result != 0) return result;
    /* macOS gives a thread half a megabyte, and musl less. */
    if (pthread_attr_getstacksize(&attributes, &stack_bytes) == 0 && stack_bytes < QW_STACK_BYTES)
        (void)pthread_attr_setstacksize(&attributes, QW_STACK_BYTES);
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before); /* a new thread inherits the mask */
    result = pthread_create(&thread->handle, &attributes, enter, thread);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    (void)pthread_attr_destroy(&attributes);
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

double qw_seconds(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int64_t qw_process_id(void) {
    return getpid();
}

bool qw_process_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    return pthread_atfork(before, in_parent, in_child) == 0;
}
