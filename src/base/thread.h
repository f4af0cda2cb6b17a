/* Threads, locks and the identity of the process: all that the core knows of them.
 *
 * A mutex, condition or once is made ready by assigning its QW_*_INIT, which cannot fail; zeros
 * will not do on macOS. It owns nothing, so there is nothing to destroy. Mutexes are not recursive.
 */
#ifndef QW_BASE_THREAD_H
#define QW_BASE_THREAD_H

#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
typedef struct qw_windows_lock {
    void *state;
} qw_mutex, qw_shared_mutex, qw_condition, qw_once;
typedef void *qw_thread_handle;

#define QW_MUTEX_INIT \
    { 0 }
#define QW_SHARED_MUTEX_INIT QW_MUTEX_INIT
#define QW_CONDITION_INIT QW_MUTEX_INIT
#define QW_ONCE_INIT QW_MUTEX_INIT
#else
#include <pthread.h>

typedef pthread_mutex_t qw_mutex;
typedef pthread_rwlock_t qw_shared_mutex;
typedef pthread_cond_t qw_condition;
typedef pthread_once_t qw_once;
typedef pthread_t qw_thread_handle;

#define QW_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define QW_SHARED_MUTEX_INIT PTHREAD_RWLOCK_INITIALIZER
#define QW_CONDITION_INIT PTHREAD_COND_INITIALIZER
#define QW_ONCE_INIT PTHREAD_ONCE_INIT
#endif

void qw_mutex_lock(qw_mutex *mutex);
bool qw_mutex_try_lock(qw_mutex *mutex);
void qw_mutex_unlock(qw_mutex *mutex);

/* Held by many threads, or by one alone. It is unlocked as it was locked. */
void qw_shared_mutex_lock(qw_shared_mutex *mutex, bool alone);
void qw_shared_mutex_unlock(qw_shared_mutex *mutex, bool alone);

/* A lock that a forked child finds open, whoever held it. What it guards must be whole at every
 * moment, and it is for locks that are seldom contended. Zero is its open state. */
typedef struct qw_fork_lock {
    _Atomic int64_t holder; /* a process */
} qw_fork_lock;

void qw_fork_lock_take(qw_fork_lock *lock);
void qw_fork_lock_release(qw_fork_lock *lock);

/* A wait can end for no reason, so test what you wait for in a loop. */
void qw_condition_wait(qw_condition *condition, qw_mutex *held);
/* False if the time ran out. */
bool qw_condition_wait_for(qw_condition *condition, qw_mutex *held, double seconds);
void qw_condition_wake_all(qw_condition *condition);

/* Returns when `function` has run, on this thread or on another. */
void qw_once_run(qw_once *once, void (*function)(void));

enum { QW_STACK_BYTES = 2 << 20 }; /* the least that a new thread gets */

typedef struct qw_thread {
    qw_thread_handle handle;
    void (*function)(void *argument);
    void *argument;
} qw_thread;

/* Returns 0 or an errno value. `thread` must stay where it is until it is joined. The thread takes
 * no signals, which belong to the host program's own threads. */
int qw_thread_start(qw_thread *thread, void (*function)(void *), void *argument);
void qw_thread_join(qw_thread *thread);
void qw_thread_yield(void);
void qw_thread_sleep(double seconds);

/* Seconds on a clock that only moves forward. */
double qw_seconds(void);

/* Never 0. A forked child has none of its parent's threads, and finds that out by this number. */
int64_t qw_process_id(void);
/* Has the functions, any of which may be NULL, called around every fork. False if out of memory. */
bool qw_process_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

#endif
