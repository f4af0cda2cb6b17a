/* What kernels may ask of the card, from sm_60 up. Kernels are written in the part of CUDA C++ that
 * is also C11 and reach the hardware only through this file, so that a C compiler can build the
 * same sources for the emulator, which supplies the first half of it.
 *
 * Also there: threadIdx.x, blockDim.x, blockIdx and gridDim; uint2, uint4, int2, int4, float2,
 * float4 and double2 with their make_ functions; memcpy; sqrt, fabs, floor, rint, fmin and fmax
 * with their float forms. */
#ifndef QW_KERNELS_DEVICE_CUH
#define QW_KERNELS_DEVICE_CUH

#include "math/bits.h"

#define QW_WARP 32

#if !defined(__CUDACC__)
#include "emulator/intrinsics.h"
#else

/* ---- Declarations --------------------------------------------------------------------------- */

/* Opens a kernel, whose one argument is `const args_type args`. The bounds are the most threads of
 * a block, and the blocks that an SM should hold, which limits registers (0 for no wish). */
#define QW_KERNEL(name, args_type, max_threads, min_blocks)     \
    QW_INLINE void name##_body(const args_type &args);          \
    QW_EAGER_KERNEL(name, args_type, max_threads, min_blocks) { \
        qw_take_turn();                                         \
        name##_body(args);                                      \
    }                                                           \
    QW_INLINE void name##_body(const args_type &args)

/* One that calls qw_take_turn() itself. Until then it writes no global memory, and reads none that
 * the kernel just before it writes; those before that one have ended. */
#define QW_EAGER_KERNEL(name, args_type, max_threads, min_blocks)       \
    extern "C" __global__ void __launch_bounds__(                       \
        max_threads, QW_MIN(min_blocks, QW_SM_THREADS / (max_threads))) \
        name(const QW_IN_PLACE args_type args)

/* From sm_90 on, launch.c lets a kernel start while the one before it runs, which hides the time
 * that starting takes. It waits here for that one's end, and then lets the next one start. */
QW_INLINE void qw_take_turn(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/* Other cards run doubles, and conversions of any 64-bit number, 32 or 64 times slower than floats.
 */
#if __CUDA_ARCH__ % 100 == 0 && __CUDA_ARCH__ >= 700 && __CUDA_ARCH__ <= 1000 && \
    !defined(QW_PORTABLE_PTX)
#define QW_HAS_FAST_DOUBLES
#endif

#if __CUDA_ARCH__ == 750
#define QW_SM_THREADS 1024
#elif (__CUDA_ARCH__ > 800 && __CUDA_ARCH__ < 900) || __CUDA_ARCH__ >= 1100
#define QW_SM_THREADS 1536
#else
#define QW_SM_THREADS 2048
#endif

/* Lets a kernel pass &args around without copying the struct for every thread. */
#if __CUDA_ARCH__ >= 700 && !defined(QW_PORTABLE_PTX)
#define QW_IN_PLACE __grid_constant__
#else
#define QW_IN_PLACE
#endif

/* Shared memory, declared inside a function and not zeroed. The dynamic part is one array, aligned
 * to 16 bytes, whose size the launch gives. */
#define QW_SHARED(type, name) __shared__ type name
#define QW_SHARED_ARRAY(type, name, count) __shared__ type name[count]
#define QW_SHARED_DYNAMIC(type, name) type *const name = (type *)qw_dynamic_shared
extern __shared__ uint4 qw_dynamic_shared[];

/* A place in the dynamic part as a number of 32 bits, and back. Compilers for Blackwell do
 * arithmetic on pointers in 64 bits, even there. */
#define qw_shared_address(at) ((uint32_t)__cvta_generic_to_shared(at))
#define qw_shared_word(address) ((uint32_t *)__cvta_shared_to_generic(address))

#define QW_UNROLL _Pragma("unroll")
#define QW_NO_UNROLL _Pragma("unroll 1")
#define QW_RESTRICT __restrict__
#define QW_NO_INLINE static __device__ __noinline__

/* ---- Barriers ------------------------------------------------------------------------------- */

/* Every thread of the block that has not returned must reach the same one. */
#define qw_sync_block() __syncthreads()

/* For one thread of each block of a cooperative grid; see qw_sync_blocks(). */
QW_INLINE void qw_arrive_and_wait(uint32_t *counter, uint32_t target) {
#if __CUDA_ARCH__ >= 700
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
    for (uint32_t seen = 0; seen < target;)
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
#else
    __threadfence();
    atomicAdd(counter, 1);
    while (*(volatile uint32_t *)counter < target) continue;
    __threadfence();
#endif
}

/* ---- Warps: all 32 lanes must take part, at the same place ---------------------------------- */

#define QW_ALL_LANES 0xFFFFFFFFU

#define qw_sync_warp() __syncwarp()
#define qw_ballot(holds) __ballot_sync(QW_ALL_LANES, holds)

/* For numbers of 32 or 64 bits. Going up, a lane with no source keeps its own value. */
#define qw_shuffle(value, lane) __shfl_sync(QW_ALL_LANES, value, lane)
#define qw_shuffle_xor(value, mask) __shfl_xor_sync(QW_ALL_LANES, value, mask)
#define qw_shuffle_up(value, distance) __shfl_up_sync(QW_ALL_LANES, value, distance)

/* qw_warp_sum, qw_warp_min and qw_warp_max of int32_t, uint32_t, int64_t and uint64_t; the last two
 * also of float and double. Every lane gets the result. */
#define QW_REDUCE_BY_SHUFFLES(name, type, combined)         \
    QW_INLINE type name(type value) {                       \
        QW_UNROLL                                           \
        for (int step = QW_WARP / 2; step; step /= 2) {     \
            const type other = qw_shuffle_xor(value, step); \
            value = combined;                               \
        }                                                   \
        return value;                                       \
    }
#if __CUDA_ARCH__ >= 800
#define QW_REDUCE_32(name, type, combined, instruction) \
    QW_INLINE type name(type value) {                   \
        return instruction(QW_ALL_LANES, value);        \
    }
#else
#define QW_REDUCE_32(name, type, combined, instruction) QW_REDUCE_BY_SHUFFLES(name, type, combined)
#endif
#define QW_REDUCE_INTEGERS(name, combined, instruction) \
    QW_REDUCE_32(name, int32_t, combined, instruction)  \
    QW_REDUCE_32(name, uint32_t, combined, instruction) \
    QW_REDUCE_BY_SHUFFLES(name, int64_t, combined)      \
    QW_REDUCE_BY_SHUFFLES(name, uint64_t, combined)

QW_REDUCE_INTEGERS(qw_warp_sum, value + other, __reduce_add_sync)
QW_REDUCE_INTEGERS(qw_warp_min, QW_MIN(value, other), __reduce_min_sync)
QW_REDUCE_INTEGERS(qw_warp_max, QW_MAX(value, other), __reduce_max_sync)
QW_REDUCE_BY_SHUFFLES(qw_warp_min, float, fminf(value, other))
QW_REDUCE_BY_SHUFFLES(qw_warp_max, float, fmaxf(value, other))
QW_REDUCE_BY_SHUFFLES(qw_warp_min, double, fmin(value, other))
QW_REDUCE_BY_SHUFFLES(qw_warp_max, double, fmax(value, other))

/* ---- Atomics: on int32_t, uint32_t, int64_t and uint64_t, returning the old value ----------- */

/* There are none for floating point, where the order of a sum would show. */
#define QW_ATOMIC(name, type, native, instruction)             \
    QW_INLINE type name(type *at, type value) {                \
        return (type)instruction((native *)at, (native)value); \
    }
#define QW_ATOMICS(type, ordered, bits)                   \
    QW_ATOMIC(qw_atomic_add, type, bits, atomicAdd)       \
    QW_ATOMIC(qw_atomic_or, type, bits, atomicOr)         \
    QW_ATOMIC(qw_atomic_exchange, type, bits, atomicExch) \
    QW_ATOMIC(qw_atomic_max, type, ordered, atomicMax)

QW_ATOMICS(int32_t, int, unsigned)
QW_ATOMICS(uint32_t, unsigned, unsigned)
QW_ATOMICS(int64_t, long long, unsigned long long)
QW_ATOMICS(uint64_t, unsigned long long, unsigned long long)

/* ---- Loads, bits and floats ----------------------------------------------------------------- */

/* A number or vector in global memory: one that nothing writes while the kernel runs; one that
 * another block may have written; one in pinned memory, which the host may have written since the
 * card last cached it. */
#define qw_load_constant(at) __ldg(at)
#define qw_load_fresh(at) __ldcg(at)
#define qw_load_pinned(at) __ldcv(at)

/* The same pointer, which must be to global memory. The compiler cannot tell that of one loaded
 * from memory, and would use slower instructions, for atomics above all. */
template <typename T> QW_INLINE T *qw_global(T *at) {
    __builtin_assume(__isGlobal(at));
    return at;
}

/* Each of the selector's four low hex digits picks one of the eight bytes of (high, low). */
#define qw_byte_perm(low, high, selector) __byte_perm(low, high, selector)
#define qw_popcount(word) __popc(word)
#define qw_lowest_bit(word) (__ffs((int)(word)) - 1) /* -1 for 0 */

/* Within 2 ulp, so for screening only. A divisor above 2^126, or a result below 2^-126, gives 0. */
QW_INLINE float qw_fast_divide(float a, float b) {
    asm("div.approx.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

/* To nearest even; values out of range saturate. */
#define qw_round_int32(value) __float2int_rn(value)
#define qw_as_float(word) __uint_as_float(word)

#endif

/* ---- Built on the above --------------------------------------------------------------------- */

#define qw_warp_any(holds) (qw_ballot(holds) != 0)

/* A barrier among some blocks of a cooperative grid, after which each sees what the others wrote.
 * `counter` starts at 0, and `target` is how many arrivals there will then have been in all. */
QW_INLINE void qw_sync_blocks(uint32_t *counter, uint32_t target) {
    qw_sync_block();
    if (threadIdx.x == 0) qw_arrive_and_wait(counter, target);
    qw_sync_block();
}

/* Within 2 ulp, so for screening only. */
QW_INLINE float qw_fast_float(int64_t value) {
#if defined(QW_HAS_FAST_DOUBLES)
    return (float)value;
#else
    const int32_t high = (int32_t)(((uint64_t)value + 0x80000000U) >> 32);
    return (float)high * 4294967296.0F + (float)(int32_t)value;
#endif
}

/* llrintf(). From 2^31 up a float is whole, so its exponent can be set aside. */
QW_INLINE int64_t qw_round_float(float value) {
#if defined(QW_HAS_FAST_DOUBLES)
    return (int64_t)llrintf(value);
#else
    const uint32_t bits = qw_float_bits(value);
    const int32_t aside = QW_MAX((int32_t)(bits >> 23 & 0xFF) - (127 + 30), 0);
    const int64_t rest = qw_round_int32(qw_as_float(bits - ((uint32_t)aside << 23)));
    return (int64_t)((uint64_t)rest << aside);
#endif
}

#if !defined(QW_HAS_FAST_DOUBLES)
/* Out of line, or the conversion would be issued every time and merely switched off. */
QW_NO_INLINE float qw_narrow_by_cast(double value) {
    return (float)value;
}
#endif

/* (float)value. */
QW_INLINE float qw_narrow(double value) {
#if defined(QW_HAS_FAST_DOUBLES)
    return (float)value;
#else
    return QW_USUALLY(qw_has_float_exponent(value)) ? qw_as_float(qw_narrowed_bits(value))
                                                    : qw_narrow_by_cast(value);
#endif
}

/* Byte k of a word, times a factor under 2^16, plus `start`: one instruction, but on a P100. */
QW_INLINE uint32_t qw_scale_byte(uint32_t word, int32_t k, uint32_t factor, uint32_t start) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 610
    const uint32_t factors = factor << k % 2 * 16;
    return k < 2 ? __dp2a_lo(factors, word, start) : __dp2a_hi(factors, word, start);
#else
    return (word >> k * 8 & 0xFF) * factor + start;
#endif
}

/* The same for half k of a word, and a factor under 2^8. */
QW_INLINE uint32_t qw_scale_half(uint32_t word, int32_t k, uint32_t factor, uint32_t start) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 610
    return __dp2a_lo(word, factor << k * 8, start);
#else
    return (word >> k * 16 & 0xFFFF) * factor + start;
#endif
}

/* qw_load_constant() if `holds`, or else `otherwise`. In C, the compiler would branch or work out
 * more of the address anew. */
QW_INLINE uint32_t qw_load_byte_if(bool holds, const uint8_t *at, uint32_t otherwise) {
#if defined(__CUDA_ARCH__)
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p ld.global.nc.u8 %0, [%2]; }"
        : "+r"(otherwise)
        : "r"((uint32_t)holds), "l"(at));
    return otherwise;
#else
    return holds ? qw_load_constant(at) : otherwise;
#endif
}

/* `bits` moved up by one, over the carry out of a + b. */
QW_INLINE uint32_t qw_append_carry(uint32_t bits, uint32_t a, uint32_t b) {
#if defined(__CUDA_ARCH__)
    asm("{ .reg .u32 sum; add.cc.u32 sum, %1, %2; addc.u32 %0, %0, %0; }"
        : "+r"(bits)
        : "r"(a), "r"(b));
    return bits;
#else
    return bits * 2 + (a + b < a);
#endif
}

QW_INLINE int32_t qw_lane(void) {
    return (int32_t)(threadIdx.x % QW_WARP);
}

/* The warp's number in its block. */
QW_INLINE int32_t qw_warp(void) {
    return (int32_t)(threadIdx.x / QW_WARP);
}

/* For ranking a lane within a ballot. */
QW_INLINE uint32_t qw_lanes_below(void) {
    return (1U << qw_lane()) - 1;
}

/* Along x. */
QW_INLINE int64_t qw_grid_thread(void) {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

QW_INLINE int64_t qw_grid_threads(void) {
    return (int64_t)gridDim.x * blockDim.x;
}

/* Shares items 0 to count - 1 among the threads of the grid, or of the block. */
#define QW_FOR_EACH(item, count) \
    for (int64_t item = qw_grid_thread(); item < (count); item += qw_grid_threads())
#define QW_FOR_EACH_IN_BLOCK(item, count) \
    for (int32_t item = (int32_t)threadIdx.x; item < (count); item += (int32_t)blockDim.x)

/* The sum over this lane and those below it. */
QW_INLINE int32_t qw_warp_scan(int32_t value) {
    QW_UNROLL
    for (int32_t step = 1; step < QW_WARP; step *= 2) {
        const int32_t below = qw_shuffle_up(value, step);
        if (qw_lane() >= step) value += below;
    }
    return value;
}

QW_INLINE int64_t qw_warp_scan64(int64_t value) {
    QW_UNROLL
    for (int32_t step = 1; step < QW_WARP; step *= 2) {
        const int64_t below = qw_shuffle_up(value, step);
        if (qw_lane() >= step) value += below;
    }
    return value;
}

#endif
