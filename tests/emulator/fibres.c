/* A warp runs all the way to the block's next barrier before another starts, and so does a lane to
 * its warp's next meeting. That is the greatest skew a card could show, so a missing barrier gives
 * wrong results here. The orders of blocks, warps and lanes change from launch to launch. */
#include "emulator/fibres.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/emulator.h"
#include "emulator/switch.h"
#include "math/random.h"

enum { WARP = 32, STACK_BYTES = 128 << 10, STATIC_SHARED_BYTES = 48 << 10 };
#define ALL_LANES 0xFFFFFFFFU

emulated_index threadIdx, blockIdx, blockDim, gridDim;
uint64_t emulated_block_number;
uint64_t emulated_arrivals;
char *emulated_dynamic_shared;
const emulated_launch *emulated_running;
emulated_range emulated_stacks;

static void *host_stack;
static void *paused_stack; /* of a block that has left off to wait for others */
static bool has_faulted;
static uint64_t n_launches;

/* A thread's slot is its place in the order of running. */
static struct block {
    uint32_t n_warps;
    uint32_t warp_of_slot[EMULATED_MAX_THREADS / WARP];
    uint32_t lane_stride; /* odd */
    uint32_t lane_offset;
    uint32_t slot;
    void *stacks[EMULATED_MAX_THREADS];             /* NULL for a thread that has not begun */
    uint32_t returned[EMULATED_MAX_THREADS / WARP]; /* a bit for each slot */
    uint32_t n_stacks;
    size_t static_bytes;

    const char *barrier; /* where threads are waiting, or NULL */
} block;

/* The running warp. Lanes read a meeting's values while others write those of the next. */
static struct warp {
    uint32_t stopped; /* slots that have returned or wait at the barrier */
    uint32_t n_meeting;
    const char *place;
    uint32_t turn;
    uint64_t values[2][WARP];
} warp;

static _Noreturn void leave_block(void) {
    void *abandoned = NULL;
    emulator_switch(&abandoned, host_stack);
    __builtin_unreachable();
}

void emulator_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(stderr,
                  "GPU emulator: %s, block (%u, %u), thread %u: ", emulated_running->kernel->name,
                  blockIdx.x, blockIdx.y, threadIdx.x);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    has_faulted = true;
    leave_block();
}

static void enter_slot(uint32_t slot) {
    block.slot = slot;
    threadIdx.x = block.warp_of_slot[slot / WARP] * WARP +
                  (slot * block.lane_stride + block.lane_offset) % WARP;
}

static _Noreturn void run_threads(void);

static void *fresh_stack(void) {
    /* Staggered, or the tops of all the stacks would compete for the same cache sets. */
    const size_t number = block.n_stacks++;
    char *top = emulated_stacks.start + (number + 1) * STACK_BYTES - number * 320 % 16384;
    return emulator_fresh_stack(top, run_threads);
}

static void switch_to(uint32_t slot) {
    const uint32_t own = block.slot;
    if (slot == own) return;
    enter_slot(slot);
    emulator_switch(&block.stacks[own], block.stacks[slot] ? block.stacks[slot] : fresh_stack());
}

/* The next slot of the running warp that can go on; there must be one. */
static uint32_t next_lane(void) {
    const uint32_t later = ~warp.stopped & ALL_LANES << block.slot % WARP << 1;
    return block.slot / WARP * WARP + (uint32_t)__builtin_ctz(later ? later : ~warp.stopped);
}

/* Stops the running thread for now or for good, and picks the one to follow it. */
static uint32_t next_thread(void) {
    if (warp.n_meeting > 0) emulator_fault("its warp waits for it at %s", warp.place);
    warp.stopped |= 1U << block.slot % WARP;
    if (warp.stopped != ALL_LANES) return next_lane();
    for (uint32_t next = block.slot / WARP + 1;; next++) {
        if (next == block.n_warps) {
            if (!block.barrier) leave_block();
            block.barrier = NULL;
            next = 0;
        }
        warp.stopped = block.returned[next];
        if (warp.stopped != ALL_LANES) return next * WARP + (uint32_t)__builtin_ctz(~warp.stopped);
    }
}

/* A thread that returns hands its stack to the next if that has none, so a kernel that never waits
 * never switches. */
static void run_threads(void) {
    for (;;) {
        emulated_running->kernel->thread(emulated_running->args);
        block.returned[block.slot / WARP] |= 1U << block.slot % WARP;
        const uint32_t slot = next_thread();
        if (block.stacks[slot]) switch_to(slot);
        enter_slot(slot);
    }
}

void emulator_barrier(const char *place) {
    if (block.barrier && block.barrier != place)
        emulator_fault("it is at the barrier at %s, and others at %s", place, block.barrier);
    block.barrier = place;
    switch_to(next_thread());
}

const uint64_t *emulator_meet(const char *place, uint64_t value,
                              void (*combine)(uint64_t *values)) {
    if (warp.stopped)
        emulator_fault("lanes of its warp have returned or wait at a barrier, and miss %s", place);
    if (warp.n_meeting > 0 && warp.place != place)
        emulator_fault("it is at %s, and other lanes at %s", place, warp.place);
    uint64_t *values = warp.values[warp.turn];
    values[threadIdx.x % WARP] = value;
    warp.place = place;
    if (++warp.n_meeting < WARP) {
        switch_to(next_lane());
    } else {
        if (combine) combine(values);
        warp.n_meeting = 0;
        warp.turn ^= 1;
    }
    return values;
}

void emulator_claim_shared(void *memory, size_t size_bytes) {
    memset(memory, EMULATED_POISON, size_bytes);
    block.static_bytes += size_bytes;
    const size_t total_bytes = block.static_bytes + emulated_running->shared_bytes;
    if (block.static_bytes > STATIC_SHARED_BYTES || total_bytes > emulator_shared_bytes())
        emulator_fault("%zu bytes of static and %zu of dynamic shared memory do not fit",
                       block.static_bytes, emulated_running->shared_bytes);
}

void emulator_pause(const char *place) {
    if (!emulated_running->is_cooperative)
        emulator_fault("it waits at %s for blocks that need not be resident", place);
    if (block.static_bytes) emulator_fault("blocks that wait have only dynamic shared memory");
    emulator_switch(&paused_stack, host_stack);
}

static bool run_block(const emulated_launch *launch, uint64_t chance) {
    const uint32_t n_warps = launch->n_threads / WARP;
    block.n_warps = n_warps;
    for (uint32_t i = 0; i < n_warps; i++) {
        const uint32_t other = (uint32_t)qw_random_below(chance, i, (int32_t)i + 1);
        block.warp_of_slot[i] = block.warp_of_slot[other];
        block.warp_of_slot[other] = i;
        block.returned[i] = 0;
    }
    block.lane_stride = (uint32_t)chance | 1;
    block.lane_offset = (uint32_t)(chance >> 32);
    memset((void *)block.stacks, 0, launch->n_threads * sizeof *block.stacks);
    block.n_stacks = launch->is_cooperative ? blockIdx.x * launch->n_threads : 0;
    block.static_bytes = 0;
    block.barrier = NULL;
    warp.stopped = warp.n_meeting = 0;
    memset(emulated_dynamic_shared, EMULATED_POISON, launch->shared_bytes);
    emulated_block_number++;

    enter_slot(0);
    emulator_switch(&host_stack, fresh_stack());
    return !has_faulted;
}

/* A block of a cooperative launch, while another runs. */
typedef struct paused_block {
    struct block block;
    struct warp warp;
    void *stack; /* NULL once it has ended */
    char shared[EMULATED_MAX_SHARED_BYTES];
} paused_block;

static void keep_block(paused_block *to) {
    to->block = block;
    to->warp = warp;
    to->stack = paused_stack;
    memcpy(to->shared, emulated_dynamic_shared, emulated_running->shared_bytes);
    paused_stack = NULL;
}

static void resume_block(const paused_block *from) {
    block = from->block;
    warp = from->warp;
    memcpy(emulated_dynamic_shared, from->shared, emulated_running->shared_bytes);
    enter_slot(block.slot);
    emulator_switch(&host_stack, from->stack);
}

/* Each block runs until it has to wait, so the last to reach a barrier is the first to go on. */
static void run_together(const emulated_launch *launch, uint64_t key) {
    const uint32_t n_blocks = gridDim.x;
    paused_block *blocks = malloc(n_blocks * sizeof *blocks);
    uint32_t n_left = n_blocks;
    has_faulted = !blocks;
    for (uint32_t turn = 0, n_idle = 0; n_left && !has_faulted; turn++) {
        const uint64_t n_arrivals = emulated_arrivals;
        blockIdx = (emulated_index){(uint32_t)((turn + key % n_blocks) % n_blocks), 0, 0};
        paused_block *own = &blocks[blockIdx.x];
        if (turn < n_blocks)
            run_block(launch, qw_random_bits(key, turn));
        else if (own->stack)
            resume_block(own);
        else
            continue;
        keep_block(own);
        n_left -= !own->stack;
        n_idle = own->stack && emulated_arrivals == n_arrivals ? n_idle + 1 : 0;
        if (n_idle <= n_blocks) continue;
        (void)emulator_refuse(QW_CU_LAUNCH_TIMEOUT, "blocks wait for one another for ever");
        has_faulted = true;
    }
    free(blocks);
}

/* A prime stride beyond any count of blocks visits each once. */
static void run_in_turn(const emulated_launch *launch, uint64_t key) {
    const uint64_t n_blocks = (uint64_t)gridDim.x * gridDim.y;
    const uint64_t stride = 0x1FFFFFFFFFFFFFFFULL % n_blocks;
    for (uint64_t i = 0, at = key % n_blocks; i < n_blocks; i++, at = (at + stride) % n_blocks) {
        blockIdx = (emulated_index){(uint32_t)(at % gridDim.x), (uint32_t)(at / gridDim.x), 0};
        if (!run_block(launch, qw_random_bits(key, i))) break;
    }
}

static bool map_stacks(void) {
    const size_t size_bytes = (size_t)EMULATED_MAX_TOGETHER * STACK_BYTES;
    char *memory = emulator_map(size_bytes + EMULATED_MAX_SHARED_BYTES);
    if (!memory) return false;
    emulated_stacks = (emulated_range){memory, size_bytes};
    /* Aligned no better than is promised, and with room on both sides for overruns to show. */
    emulated_dynamic_shared = memory + size_bytes + 4096 + 16;
    emulator_forbid(memory + size_bytes, EMULATED_MAX_SHARED_BYTES);
    return true;
}

bool emulator_run(const emulated_launch *launch) {
    if (!emulated_stacks.start && !map_stacks()) return false;
    emulated_running = launch;
    gridDim = launch->grid;
    blockDim = (emulated_index){launch->n_threads, 1, 1};
    has_faulted = false;
    emulator_allow(emulated_dynamic_shared, launch->shared_bytes);
    const uint64_t key = qw_random_bits((uint64_t)emulated.seed, n_launches++);
    (launch->is_cooperative ? run_together : run_in_turn)(launch, key);
    emulator_forbid(emulated_dynamic_shared, launch->shared_bytes + 8);
    if (has_faulted) emulator_allow(emulated_stacks.start, emulated_stacks.size_bytes);
    return !has_faulted;
}
