/* Running a kernel: one block at a time, each thread a fibre that keeps the processor until it
 * meets its warp or its block. */
#ifndef QW_EMULATOR_FIBRES_H
#define QW_EMULATOR_FIBRES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef struct emulated_kernel {
    const char *name;
    const char *source; /* the path of its family's file */
    void (*thread)(const void *args);
    size_t args_bytes;
    uint32_t max_threads;
    struct emulated_kernel *next;
} emulated_kernel;

typedef struct emulated_index {
    uint32_t x, y, z;
} emulated_index;

typedef struct emulated_launch {
    const emulated_kernel *kernel;
    emulated_index grid;
    uint32_t n_threads;
    size_t shared_bytes; /* dynamic */
    int32_t device;
    const void *args;
    bool is_cooperative;
} emulated_launch;

/* False if the kernel faulted, which has then been described on the standard error. */
bool emulator_run(const emulated_launch *launch);

/* ---- For kernels, through intrinsics.h ------------------------------------------------------ */

extern emulated_index threadIdx, blockIdx, blockDim, gridDim;
extern uint64_t emulated_block_number; /* among all that the process has run, from 1 */
extern uint64_t emulated_arrivals;     /* of blocks at barriers among blocks */
extern char *emulated_dynamic_shared;

void emulator_add_kernel(emulated_kernel *kernel);
void emulator_claim_shared(void *memory, size_t size_bytes);

/* Waits for the block. */
void emulator_barrier(const char *place);

/* Lets the other blocks of a cooperative launch run. */
void emulator_pause(const char *place);

/* Waits for the warp and returns its 32 values, after `combine`, unless NULL, has had them once. */
const uint64_t *emulator_meet(const char *place, uint64_t value, void (*combine)(uint64_t *values));

/* Returns `memory` if it is global memory, and otherwise faults. */
void *emulator_global(const void *memory, const char *place);

/* Describes what the running thread did wrong, and abandons the kernel. */
_Noreturn void emulator_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- For the checks of memory accesses ------------------------------------------------------ */

typedef struct emulated_range {
    char *start;
    size_t size_bytes;
} emulated_range;

extern const emulated_launch *emulated_running;
extern emulated_range emulated_stacks;

#pragma GCC visibility pop

#endif
