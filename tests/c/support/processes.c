#include "processes.h"

#include <pthread.h>
#include <stdio.h>

#include "base/socket.h"
#include "check.h"

static void *live(void *argument) {
    process *self = argument;
    if (self->params[0])
        self->status = qw_cluster_join(self->params, "secret", &self->cluster, &self->err);
    if (self->status == QW_OK) self->status = self->body(self);
    qw_cluster_free(self->cluster);
    return NULL;
}

void processes_start_and_wait(int32_t size, process *all) {
    pthread_t threads[MAX_PROCESSES];
    for (int32_t rank = 0; rank < size; rank++)
        CHECK(pthread_create(&threads[rank], NULL, live, &all[rank]) == 0);
    for (int32_t rank = 0; rank < size; rank++) pthread_join(threads[rank], NULL);
}

static int free_port(void) {
    qw_address address;
    qw_socket listener = QW_NO_SOCKET;
    CHECK_OK(qw_address_find("127.0.0.1", 0, &address, ERR));
    CHECK_OK(qw_socket_listen(address, &listener, ERR));
    CHECK_OK(qw_socket_address(listener, &address, ERR));
    qw_socket_close(&listener);
    return address.port;
}

void processes_succeed(int32_t size, process_fn *body, const void *context) {
    static const char others[] = ",127.0.0.1:0,127.0.0.1:0,127.0.0.1:0,127.0.0.1:0";
    const int others_bytes = (size - 1) * (int)(sizeof others / (MAX_PROCESSES - 1));
    const int port = free_port();
    process all[MAX_PROCESSES];
    for (int32_t rank = 0; rank < size; rank++) {
        all[rank] = (process){.rank = rank, .size = size, .context = context, .body = body};
        (void)snprintf(all[rank].params, sizeof all[rank].params,
                       "time_out=1 machines=rank=%d,127.0.0.1:%d%.*s", rank, port, others_bytes,
                       others);
    }
    processes_start_and_wait(size, all);
    for (int32_t rank = 0; rank < size; rank++)
        CHECK_THAT(all[rank].status == QW_OK, "rank %d of %d: %s", rank, size,
                   all[rank].err.message);
}
