/* A lock inside each object could be held by another thread at fork(), for ever in the child. A
 * fixed set can be taken whole before the fork and opened after it. */
#include "model/lock.h"

#include <pthread.h>

#include "math/random.h"

enum { N_LOCKS = 16 };

static struct { pthread_mutex_t mutex QW_ALIGNED(64); } locks[N_LOCKS];

static void lock_all(void) {
    for (int i = 0; i < N_LOCKS; i++) pthread_mutex_lock(&locks[i].mutex);
}

static void unlock_all(void) {
    for (int i = 0; i < N_LOCKS; i++) pthread_mutex_unlock(&locks[i].mutex);
}

__attribute__((constructor)) static void create_locks(void) {
    for (int i = 0; i < N_LOCKS; i++) locks[i].mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    (void)pthread_atfork(lock_all, unlock_all, unlock_all);
}

static pthread_mutex_t *mutex_of(const void *object) {
    return &locks[qw_random_bits((uintptr_t)object, 0) % N_LOCKS].mutex;
}

void qw_lock(const void *object) {
    pthread_mutex_lock(mutex_of(object));
}

void qw_unlock(const void *object) {
    pthread_mutex_unlock(mutex_of(object));
}
