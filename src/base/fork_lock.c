#include <stdatomic.h>

#include "base/thread.h"

enum { N_YIELDS = 100 };
#define NAP_S 100e-6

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
