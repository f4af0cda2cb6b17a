/* NVIDIA's driver API, opened when first needed, so that the library loads where there is none. */
#ifndef QW_BACKEND_CUDA_DRIVER_H
#define QW_BACKEND_CUDA_DRIVER_H

#include "base/error.h"

typedef struct qw_cu_context qw_cu_context;
typedef struct qw_cu_stream qw_cu_stream;
typedef struct qw_cu_event qw_cu_event;
typedef struct qw_cu_module qw_cu_module;
typedef struct qw_cu_function qw_cu_function;

/* The driver's numbers, which its ABI fixes. */
typedef enum qw_cu_result {
    QW_CU_OK = 0,
    QW_CU_INVALID_VALUE = 1,
    QW_CU_OUT_OF_MEMORY = 2,
    QW_CU_NOT_INITIALIZED = 3,
    QW_CU_STUB_LIBRARY = 34,
    QW_CU_DEVICE_UNAVAILABLE = 46,
    QW_CU_NO_DEVICE = 100,
    QW_CU_INVALID_DEVICE = 101,
    QW_CU_INVALID_IMAGE = 200,
    QW_CU_INVALID_CONTEXT = 201,
    QW_CU_NO_BINARY = 209,
    QW_CU_NO_PEER_ACCESS = 217,
    QW_CU_NO_JIT = 221,
    QW_CU_PTX_TOO_NEW = 222,
    QW_CU_INVALID_HANDLE = 400,
    QW_CU_NOT_FOUND = 500,
    QW_CU_NOT_READY = 600,
    QW_CU_ILLEGAL_ADDRESS = 700,
    QW_CU_LAUNCH_TIMEOUT = 702,
    QW_CU_PEER_ALREADY_ENABLED = 704,
    QW_CU_PEER_NOT_ENABLED = 705,
    QW_CU_CONTEXT_DESTROYED = 709,
    QW_CU_ASSERT = 710,
    QW_CU_TOO_MANY_PEERS = 711,
    QW_CU_STACK_ERROR = 714,
    QW_CU_LAUNCH_FAILED = 719,
    QW_CU_NOT_SUPPORTED = 801,
    QW_CU_DRIVER_MISMATCH = 803,
    QW_CU_UNKNOWN = 999,
} qw_cu_result;

enum {
    QW_CU_DEVICE_N_SMS = 16,
    QW_CU_DEVICE_HAS_WATCHDOG = 17,
    QW_CU_DEVICE_INTEGRATED = 18,
    QW_CU_DEVICE_L2_BYTES = 38,
    QW_CU_DEVICE_THREADS_PER_SM = 39,
    QW_CU_DEVICE_MAJOR = 75,
    QW_CU_DEVICE_MINOR = 76,
    QW_CU_DEVICE_SHARED_PER_SM = 81,
    QW_CU_DEVICE_COOPERATES = 95,
    QW_CU_DEVICE_SHARED_PER_BLOCK = 97,
    QW_CU_FUNCTION_STATIC_SHARED = 1,
    QW_CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,
    QW_CU_POINTER_DEVICE = 9,
    QW_CU_STREAM_NON_BLOCKING = 1,
    QW_CU_EVENT_UNTIMED = 2,
    QW_CU_PINNED_PORTABLE_MAPPED = 3,
    QW_CU_LAUNCH_STARTS_EARLY = 6, /* "programmatic stream serialization" */
};

/* Keys of a launch's `extra` list. */
#define QW_CU_LAUNCH_BUFFER ((void *)1)
#define QW_CU_LAUNCH_BUFFER_SIZE ((void *)2)

typedef struct qw_cu_launch_attribute {
    int kind;
    union {
        int value;
        int64_t room[8];
    };
} qw_cu_launch_attribute;

typedef struct qw_cu_launch {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    qw_cu_stream *stream;
    const qw_cu_launch_attribute *attributes;
    unsigned n_attributes;
} qw_cu_launch;

typedef struct qw_driver {
#define CALL(name, symbol, parameters) qw_cu_result(*name) parameters;
#include "backend/cuda/driver.def"
#undef CALL
} qw_driver;

/* Filled once qw_driver_start() has succeeded. */
extern qw_driver qw_cu;

/* Opens the driver and starts CUDA, once. A failure says why there is no GPU and what to do. */
qw_status qw_driver_start(qw_error *err);

/* Whether any library has started CUDA in this process. This starts nothing. */
bool qw_driver_is_started(void);

/* In a process forked after CUDA started, no driver call may be made and no lock of this layer
 * taken: what the parent left is abandoned. */
bool qw_driver_is_forked(void);

/* 12040 for a driver of CUDA 12.4; 0 until one has been opened. */
int32_t qw_driver_version(void);

/* Explains a failed call, and yields QW_ERROR_MEMORY or QW_ERROR_DEVICE. */
qw_status qw_driver_fail(qw_cu_result result, const char *call, qw_error *err);

static inline qw_status qw_driver_check(qw_cu_result result, const char *call, qw_error *err) {
    return result == QW_CU_OK ? QW_OK : qw_driver_fail(result, call, err);
}

/* QW_CHECK(QW_CU(err, stream_wait, stream)) calls cuStreamSynchronize. */
#define QW_CU(err, name, ...) qw_driver_check(qw_cu.name(__VA_ARGS__), #name, err)

#endif
