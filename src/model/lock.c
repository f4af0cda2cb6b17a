/* A lock inside each object could be held by another thread at fork(), for ever in the child. A
 * fixed set can be taken whole before the fork and opened after it. */
#include "model/lock.h"

#include "base/platform.h"
#include "base/thread.h"
#include "math/random.h"

enum { N_LOCKS = 16 };

static struct { qw_mutex mutex QW_ALIGNED(64); } locks[N_LOCKS];

static void lock_all(void) {
    for (int i = 0; i < N_LOCKS; i++) qw_mutex_lock(&locks[i].mutex);
}

static void unlock_all(void) {
    for (int i = 0; i < N_LOCKS; i++) qw_mutex_unlock(&locks[i].mutex);
}

QW_AT_LOAD static void create_locks(void) {
    for (int i = 0; i < N_LOCKS; i++) locks[i].mutex = (qw_mutex)QW_MUTEX_INIT;
    (void)qw_process_on_fork(lock_all, unlock_all, unlock_all);
}

static qw_mutex *mutex_of(const void *object) {
    return &locks[qw_random_bits((uintptr_t)object, 0) % N_LOCKS].mutex;
}

void qw_lock(const void *object) {
    qw_mutex_lock(mutex_of(object));
}

void qw_unlock(const void *object) {
    qw_mutex_unlock(mutex_of(object));
}
