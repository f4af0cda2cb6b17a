/* Taking over the objects of the process that this one was forked from. */
#include <stdatomic.h>

#include "adapter.h"

/* `*process` is negative while the adoption lasts. */
bool begin_adoption(_Atomic int *process) {
    const int own = (int)qw_process_id();
    for (int seen = *process; seen != own; seen = *process) {
        if (seen != -own && atomic_compare_exchange_strong(process, &seen, -own)) return true;
        qw_thread_yield();
    }
    return false;
}

void end_adoption(_Atomic int *process) {
    *process = (int)qw_process_id();
}
