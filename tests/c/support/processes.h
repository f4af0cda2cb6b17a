/* Threads that stand for the processes of a run, joined over loopback. */
#ifndef QW_TESTS_PROCESSES_H
#define QW_TESTS_PROCESSES_H

#include "base/error.h"

enum { MAX_PROCESSES = 5 };

typedef struct process process;
typedef qw_status process_fn(process *self);

/* Checks end a test, so they belong to its own thread: a process reports through its outcome. */
struct process {
    int32_t rank;
    int32_t size;
    qw_cluster *cluster;
    const void *context;
    qw_status status;
    qw_error err;
    process_fn *body;
    char params[160];
};

/* Runs `body` on `size` joined processes, and checks that all succeed. */
void processes_succeed(int32_t size, process_fn *body, const void *context);

/* Starts the threads of processes whose `body` finds its own cluster, and waits for them. */
void processes_start_and_wait(int32_t size, process *all);

/* For use where QW_CHECK is. */
#define EXPECT(err, holds) \
    QW_CHECK((holds) ? QW_OK : QW_FAIL(err, QW_ERROR_FORMAT, "line %d: %s", __LINE__, #holds))

#endif
