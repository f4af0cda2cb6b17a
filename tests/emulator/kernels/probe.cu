#include "probe.h"

#include "backend/cuda/kernels/device.cuh"

QW_KERNEL(probe_widen, probe_args, 256, 0) {
    QW_FOR_EACH(i, args.count) args.out[i] = qw_load_constant(args.in + i) + args.mode;
}

/* Reverses `count` numbers through dynamic shared memory. One block. */
QW_KERNEL(probe_reverse, probe_args, 1024, 1) {
    QW_SHARED_DYNAMIC(int32_t, staged);
    QW_FOR_EACH_IN_BLOCK(i, args.count) staged[i] = args.in[i];
    qw_sync_block();
    QW_FOR_EACH_IN_BLOCK(i, args.count) args.out[i] = staged[args.count - 1 - i];
}

/* Applies each operation of the dialect to a number for each thread. */
QW_KERNEL(probe_dialect, probe_args, 128, 4) {
    QW_SHARED(int64_t, sum);
    QW_SHARED(int32_t, most);
    const int32_t value = qw_load_constant(args.in + qw_grid_thread());
    const int64_t wide = value * ((int64_t)1 << 20);
    int64_t *out = args.out + qw_grid_thread() * PROBE_N_RESULTS;
    if (threadIdx.x == 0) sum = most = 0;
    out[PROBE_SHUFFLE] = qw_shuffle(wide, 31 - qw_lane());
    out[PROBE_SHUFFLE_XOR] = qw_shuffle_xor(value, 5);
    out[PROBE_SHUFFLE_UP] = (int64_t)qw_shuffle_up((double)value, 3);
    out[PROBE_BALLOT] = qw_ballot(value & 1);
    out[PROBE_SUM] = qw_warp_sum(value);
    out[PROBE_SUM_64] = qw_warp_sum(wide);
    out[PROBE_MIN] = qw_warp_min(value);
    out[PROBE_MAX_UNSIGNED] = qw_warp_max((uint32_t)value);
    out[PROBE_MAX_DOUBLE] = (int64_t)qw_warp_max((double)value);
    out[PROBE_SCAN] = qw_warp_scan(value);
    qw_sync_block();
    qw_atomic_add(&sum, wide);
    qw_atomic_max(&most, value);
    qw_sync_block();
    out[PROBE_BLOCK_SUM] = sum;
    out[PROBE_BLOCK_MAX] = most;
    out[PROBE_BYTE_PERM] = qw_byte_perm((uint32_t)value, 0xAABBCCDDU, 0x0172);
    out[PROBE_BITS] = qw_popcount((uint32_t)value) + 10000 * qw_lowest_bit(value);
    out[PROBE_ROUND] = qw_round_int32((float)value * 0.5F);
}

/* Passes each block's number on to the next block, `mode` times. `out` starts with two numbers for
 * each block, then a counter at 0. */
QW_KERNEL(probe_relay, probe_args, 64, 0) {
    QW_SHARED_DYNAMIC(int64_t, held);
    uint32_t *counter = (uint32_t *)(args.out + 2 * (int64_t)gridDim.x);
    if (threadIdx.x == 0) *held = args.in[blockIdx.x];
    for (uint32_t turn = 0; turn < (uint32_t)args.mode; turn++) {
        int64_t *posted = args.out + (int64_t)(turn % 2) * gridDim.x;
        qw_sync_block();
        if (threadIdx.x == 63) posted[(blockIdx.x + 1) % gridDim.x] = *held;
        qw_sync_blocks(counter, (turn + 1) * gridDim.x);
        if (threadIdx.x == 0) *held = posted[blockIdx.x];
    }
}

/* One block of 64 threads, with 256 bytes of dynamic shared memory. Only for the emulator. */
QW_KERNEL(probe_misbehave, probe_args, 64, 0) {
    QW_SHARED_ARRAY(int32_t, fixed, 64);
    QW_SHARED_DYNAMIC(int32_t, dynamic);
    const int32_t thread = (int32_t)threadIdx.x;
    if (args.mode == PROBE_READS_IN) args.out[thread] = args.in[thread];
    if (args.mode == PROBE_SPLITS_BARRIER && thread < QW_WARP) qw_sync_block();
    if (args.mode == PROBE_SPLITS_WARP && thread % 2) args.out[thread] = qw_warp_sum(thread);
    if (args.mode == PROBE_MISALIGNS) args.out[thread] = ((const int4 *)(args.in + 1))->y;
    if (args.mode == PROBE_OVERRUNS_DYNAMIC_SHARED) dynamic[thread + 1] = 0;
    fixed[thread + (args.mode == PROBE_OVERRUNS_STATIC_SHARED)] = thread;
    if (args.mode == PROBE_FORGETS_BARRIER) args.out[thread] = fixed[63 - thread];
    qw_sync_block();
}
