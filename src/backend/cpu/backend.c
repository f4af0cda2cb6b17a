#include "backend/cpu/backend.h"

#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>
#endif

#include "base/memory.h"
#include "base/switches.h"

static qw_status alloc(qw_backend *backend, size_t size_bytes, void **out, qw_error *err) {
    (void)backend;
    return qw_alloc_aligned(out, size_bytes, 1, err);
}

static void release(qw_backend *backend, void *memory) {
    (void)backend;
    qw_free(memory);
}

static size_t free_bytes(qw_backend *backend) {
    (void)backend;
    return qw_host_free_bytes();
}

static qw_status copy(qw_backend *backend, void *to, const void *from, size_t size_bytes,
                      qw_error *err) {
    (void)backend, (void)err;
    if (size_bytes) memmove(to, from, size_bytes);
    return QW_OK;
}

static qw_status fill(qw_backend *backend, void *to, uint8_t byte, size_t size_bytes,
                      qw_error *err) {
    (void)backend, (void)err;
    if (size_bytes) memset(to, byte, size_bytes);
    return QW_OK;
}

static qw_status wait_for_nothing(qw_backend *backend, qw_error *err) {
    (void)backend, (void)err;
    return QW_OK;
}

static qw_status follow(qw_backend *backend, void *stream, qw_error *err) {
    (void)backend, (void)stream;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "Data in GPU memory cannot be read by the CPU");
}

static void destroy(qw_backend *backend) {
    qw_pool_free(backend->pool);
    qw_free(backend);
}

static const qw_memory_ops memory_ops = {
    .alloc = alloc,
    .release = release,
    .free_bytes = free_bytes,
    .upload = copy,
    .download = copy,
    .copy = copy,
    .fill = fill,
    .wait = wait_for_nothing,
    .follow = follow,
    .destroy = destroy,
};

qw_status qw_cpu_backend_create(int32_t num_threads, qw_backend **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&backend, 1, err));
    backend->memory = &memory_ops;
    backend->bin = &qw_cpu_bin_ops;
    backend->steps = &qw_cpu_step_ops;
    backend->grow = &qw_cpu_grow_ops;
    backend->predict = &qw_cpu_predict_ops;
    backend->gpu = QW_CPU;
    QW_TRY(qw_pool_create(num_threads, &backend->pool, err));
    const int32_t n_threads = qw_pool_size(backend->pool);
    (void)snprintf(backend->name, sizeof backend->name, "cpu, %d thread%s", n_threads,
                   n_threads == 1 ? "" : "s");
    *out = backend;
    return QW_OK;
done:
    destroy(backend);
    return status;
}

bool qw_cpu_uses_vectors(void) {
    return qw_switch("QUICKWOOD_SIMD", 1) != 0;
}

#if defined(__x86_64__)
/* __builtin_cpu_supports needs a run-time library that not every compiler can link into ours. */
static bool ask_for_avx2(void) {
    enum { SSE_AND_AVX_STATE = 6 }; /* the registers that the system must preserve */
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_AVX)) return false;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & SSE_AND_AVX_STATE) == SSE_AND_AVX_STATE &&
           __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
}
#endif

bool qw_cpu_has_avx2(void) {
#if defined(__x86_64__)
    static atomic_int answer; /* 0 until asked, which takes microseconds in a virtual machine */
    if (answer == 0) answer = ask_for_avx2() ? 1 : -1;
    return answer > 0 && qw_cpu_uses_vectors();
#else
    return false;
#endif
}
