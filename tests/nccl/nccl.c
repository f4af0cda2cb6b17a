/* A stand-in for libnccl.so.2 over the emulator. Ranks, in any processes, meet in a mapped file.
 * Like the real library in its non-blocking mode, every call returns "in progress" and has no
 * time-out. EMULATED_NCCL_FAULT is "id", "init", "stall" or "garble" to make it misbehave, or
 * "kill" or "stop" to send its process that signal in the middle of a call. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cuda/driver.h"
#include "cluster/cuda/nccl_library.h"

#define CALL(name, symbol, parameters) qw_cu_result symbol parameters;
#include "backend/cuda/driver.def"
#undef CALL

enum { MAX_RANKS = 8, SLOT_COUNT = 4 << 20, SYSTEM_ERROR = 2, BAD_ARGUMENT = 4, BAD_USAGE = 5 };

/* A rank is at most one call ahead of the others, so two slots each are enough. */
typedef struct board {
    atomic_long n_posted[MAX_RANKS]; /* joining counts as a call */
    uint64_t slots[2][MAX_RANKS][SLOT_COUNT];
} board;

typedef struct communicator {
    board *shared;
    qw_nccl_id id;
    int size;
    int rank;
    qw_cu_context *context;

    long n_calls;
    bool is_busy;
    void *to;
    size_t first; /* of the slots' values that `to` gets */
    size_t size_bytes;
    int root; /* of a broadcast; -1 for a sum */
    qw_cu_stream *stream;
} communicator;

static bool has_fault(const char *name) {
    const char *fault = getenv("EMULATED_NCCL_FAULT");
    return fault && strcmp(fault, name) == 0;
}

QW_API int ncclGetVersion(int *version) {
    *version = 22809;
    return QW_NCCL_OK;
}

QW_API const char *ncclGetErrorString(int result) {
    return result == BAD_USAGE ? "invalid usage" : "unhandled error";
}

QW_API const char *ncclGetLastError(const communicator *self) {
    (void)self;
    return has_fault("init") || has_fault("id") ? "the stand-in was told to fail" : "";
}

QW_API int ncclGetUniqueId(qw_nccl_id *id) {
    if (has_fault("id")) return SYSTEM_ERROR;
    (void)snprintf(id->bytes, sizeof id->bytes, "/tmp/emulated-nccl-XXXXXX");
    const int file = mkstemp(id->bytes);
    const bool is_made = file >= 0 && ftruncate(file, sizeof(board)) == 0;
    if (file >= 0) close(file);
    return is_made ? QW_NCCL_OK : SYSTEM_ERROR;
}

QW_API int ncclCommInitRankConfig(communicator **out, int size, qw_nccl_id id, int rank,
                                  const qw_nccl_config *config) {
    communicator *self = *out = calloc(1, sizeof *self);
    if (!self) return SYSTEM_ERROR;
    *self = (communicator){.id = id, .size = size, .rank = rank, .n_calls = 1, .is_busy = true};
    if (config->size_bytes != 24 || config->magic != 0xCAFEBEEF || config->is_blocking ||
        size > MAX_RANKS || cuCtxGetCurrent(&self->context) != QW_CU_OK || !self->context)
        return BAD_ARGUMENT;
    if (has_fault("init")) return BAD_USAGE;
    const int file = open(id.bytes, O_RDWR);
    if (file < 0) return SYSTEM_ERROR;
    void *mapped = mmap(NULL, sizeof(board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped == MAP_FAILED) return SYSTEM_ERROR;
    self->shared = mapped;
    self->shared->n_posted[rank] = 1;
    return QW_NCCL_IN_PROGRESS;
}

QW_API int ncclCommAbort(communicator *self) {
    if (self->shared) munmap(self->shared, sizeof(board));
    unlink(self->id.bytes);
    free(self);
    return QW_NCCL_OK;
}

static int post(communicator *self, const void *from, size_t size_bytes, qw_cu_stream *stream) {
    uint64_t *slot = self->shared->slots[++self->n_calls % 2][self->rank];
    if (self->is_busy || size_bytes > sizeof(uint64_t) * SLOT_COUNT) return BAD_USAGE;
    if (cuMemcpyDtoHAsync_v2(slot, from, size_bytes, stream) || cuStreamSynchronize(stream))
        return BAD_ARGUMENT;
    if (has_fault("kill") || has_fault("stop")) (void)raise(has_fault("kill") ? SIGKILL : SIGSTOP);
    if (has_fault("garble")) slot[0]++;
    if (!has_fault("stall")) self->shared->n_posted[self->rank] = self->n_calls;
    self->stream = stream;
    self->is_busy = true;
    return QW_NCCL_IN_PROGRESS;
}

static void expect(communicator *self, void *to, size_t first, size_t size_bytes, int root) {
    self->to = to;
    self->first = first;
    self->size_bytes = size_bytes;
    self->root = root;
}

QW_API int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation,
                         communicator *self, qw_cu_stream *stream) {
    if (type != 4 || operation != 0) return BAD_ARGUMENT;
    expect(self, to, 0, count * sizeof(uint64_t), -1);
    return post(self, from, self->size_bytes, stream);
}

QW_API int ncclReduceScatter(const void *from, void *to, size_t count, int type, int operation,
                             communicator *self, qw_cu_stream *stream) {
    if (type != 4 || operation != 0) return BAD_ARGUMENT;
    expect(self, to, count * (size_t)self->rank, count * sizeof(uint64_t), -1);
    return post(self, from, self->size_bytes * (size_t)self->size, stream);
}

QW_API int ncclBroadcast(const void *from, void *to, size_t count, int type, int root,
                         communicator *self, qw_cu_stream *stream) {
    if (type != 1) return BAD_ARGUMENT;
    expect(self, to, 0, count, root);
    return post(self, from, count, stream);
}

static int deliver(const communicator *self) {
    const size_t count = (self->size_bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    uint64_t *sums = calloc(count, sizeof *sums);
    qw_cu_context *popped = NULL;
    if (!sums) return SYSTEM_ERROR;
    for (int rank = 0; rank < self->size; rank++)
        for (size_t i = 0; i < count && (self->root < 0 || self->root == rank); i++)
            sums[i] += self->shared->slots[self->n_calls % 2][rank][self->first + i];
    const bool has_failed = cuCtxPushCurrent_v2(self->context) ||
                            cuMemcpyHtoDAsync_v2(self->to, sums, self->size_bytes, self->stream) ||
                            cuCtxPopCurrent_v2(&popped);
    free(sums);
    return has_failed ? SYSTEM_ERROR : QW_NCCL_OK;
}

QW_API int ncclCommGetAsyncError(communicator *self, int *result) {
    *result = QW_NCCL_OK;
    for (int rank = 0; self->is_busy && rank < self->size; rank++)
        if (self->shared->n_posted[rank] < self->n_calls) *result = QW_NCCL_IN_PROGRESS;
    if (!self->is_busy || *result != QW_NCCL_OK) return QW_NCCL_OK;
    self->is_busy = false;
    if (self->n_calls == 1)
        unlink(self->id.bytes);
    else
        *result = deliver(self);
    return QW_NCCL_OK;
}
