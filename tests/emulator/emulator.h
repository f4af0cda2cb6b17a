/* A stand-in for libcuda.so.1 that runs the real kernel sources on the host. It is stricter than a
 * card, so that what would fail there now and then fails here every time:
 *
 * - Queued work runs only when something waits for it.
 * - Fresh memory, device or shared, is full of poison.
 * - The host cannot touch device memory, and a kernel can touch only its own device's, pinned and
 *   shared memory, within bounds and aligned.
 * - All lanes of a warp, and all threads of a block, must meet at the same place.
 *
 * One lock covers every call. */
#ifndef QW_EMULATOR_EMULATOR_H
#define QW_EMULATOR_EMULATOR_H

#include "backend/cuda/driver.h"
#include "emulator/controls.h"
#include "emulator/fibres.h"

#ifndef EMULATOR_CHECKS_ACCESSES
#define EMULATOR_CHECKS_ACCESSES 0
#endif

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif
#define CALL(name, symbol, parameters) EXPORTED qw_cu_result symbol parameters;
#include "backend/cuda/driver.def"
#undef CALL

#pragma GCC visibility push(hidden)

enum {
    EMULATED_MAX_GPUS = 16,
    EMULATED_MAX_THREADS = 1024,
    EMULATED_MAX_TOGETHER = 8192, /* threads of a cooperative launch */
    EMULATED_MAX_SHARED_BYTES = 256 << 10,
    EMULATED_POISON = 0xCB,
};

typedef struct emulated_settings {
#define SETTING(name, initial) int64_t name;
#include "emulator/settings.def"
#undef SETTING
} emulated_settings;

/* A device and its one context are the same object. */
struct qw_cu_context {
    int32_t number;
    uint64_t id;    /* changes when it is made again after a reset */
    uint32_t peers; /* a bit for each device whose memory its kernels may use */
#define COUNTER(name) int64_t name;
    EMULATED_COUNTERS(COUNTER)
#undef COUNTER
};

extern emulated_settings emulated;
extern qw_cu_context emulated_devices[EMULATED_MAX_GPUS];

size_t emulator_shared_bytes(void);

/* ---- Entering ------------------------------------------------------------------------------- */

typedef enum emulated_need {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT,
    NEEDS_TO_RELEASE, /* a context, but no failure is injected: the caller could not recover */
} emulated_need;

/* Takes the lock, even if it fails. */
qw_cu_result emulator_enter(emulated_need need);
void emulator_leave(const qw_cu_result *entered);

/* Opens a driver call, and holds the lock until it returns. */
#define ENTER(need)                                                                             \
    __attribute__((cleanup(emulator_leave))) const qw_cu_result entered = emulator_enter(need); \
    if (entered != QW_CU_OK) return entered

qw_cu_context *emulator_current(void);

/* Counts a call that can fail, and fails it if its turn has come. */
qw_cu_result emulator_inject(void);

/* Prints how the driver was misused, and yields `result`. */
qw_cu_result emulator_refuse(qw_cu_result result, const char *format, ...) QW_PRINTF(2);

/* ---- Memory --------------------------------------------------------------------------------- */

enum { EMULATED_PAGE_BYTES = 4096, EMULATED_HOST = -1, EMULATED_INVALID = -2 };

/* Each allocation starts a page of its arena, and is followed by a page that is nobody's. */
typedef struct emulated_page {
    uint64_t end : 56; /* of the allocation, in bytes from the arena's start; 0 for none */
    uint64_t device : 8;
} emulated_page;

typedef struct emulated_arena {
    char *start;
    size_t size_bytes;
    emulated_page *pages;
    size_t used_pages; /* none past these has ever been allocated */
    struct emulated_allocation *allocations;
} emulated_arena;

extern emulated_arena emulated_device_memory, emulated_pinned_memory;

/* The device that holds all of these bytes; EMULATED_HOST for pageable or pinned memory; or
 * EMULATED_INVALID if they run out of an allocation. */
int32_t emulator_owner(const void *memory, size_t size_bytes);
bool emulator_is_pinned(const void *memory);

/* Frees all that a device has allocated. The host can no longer touch what was pinned. */
void emulator_release_all(const qw_cu_context *device);

/* Device memory can be touched only between these two. */
void emulator_open_memory(void);
void emulator_close_memory(void);

/* Address space that takes memory only as it is touched, or NULL. */
void *emulator_map(size_t size_bytes);

/* Tell the address sanitizer, if it is there. */
void emulator_allow(void *memory, size_t size_bytes);
void emulator_forbid(void *memory, size_t size_bytes);

/* ---- Streams -------------------------------------------------------------------------------- */

/* Copies the launch and its argument. */
qw_cu_result emulator_queue_launch(qw_cu_stream *stream, const emulated_launch *launch);

/* Runs what is queued on a device, as far as it can go. */
void emulator_finish(const qw_cu_context *device);

/* Does that, and makes the handles of its streams invalid. */
void emulator_destroy_streams(qw_cu_context *device);

#pragma GCC visibility pop

#endif
