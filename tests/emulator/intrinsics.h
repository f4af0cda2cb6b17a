/* The first half of kernels/device.cuh, for a C compiler. That file says what each name means. */
#ifndef QW_EMULATOR_INTRINSICS_H
#define QW_EMULATOR_INTRINSICS_H

#include "emulator/fibres.h"
#include "math/portable.h"

/* ---- Types ---------------------------------------------------------------------------------- */

#define EMULATED_PAIR(name, type)                      \
    typedef struct QW_ALIGNED(2 * sizeof(type)) name { \
        type x, y;                                     \
    } name;                                            \
    QW_INLINE name make_##name(type x, type y) {       \
        return (name){x, y};                           \
    }
#define EMULATED_QUAD(name, type)                                \
    typedef struct QW_ALIGNED(16) name {                         \
        type x, y, z, w;                                         \
    } name;                                                      \
    QW_INLINE name make_##name(type x, type y, type z, type w) { \
        return (name){x, y, z, w};                               \
    }

EMULATED_PAIR(int2, int32_t)
EMULATED_PAIR(uint2, uint32_t)
EMULATED_PAIR(float2, float)
EMULATED_PAIR(double2, double)
EMULATED_QUAD(int4, int32_t)
EMULATED_QUAD(uint4, uint32_t)
EMULATED_QUAD(float4, float)

/* ---- Declarations --------------------------------------------------------------------------- */

#define QW_KERNEL(name, args_type, max_threads, min_blocks) \
    EMULATED_KERNEL(name, args_type, max_threads)
#define QW_EAGER_KERNEL QW_KERNEL
#define qw_take_turn() ((void)0)
#define EMULATED_KERNEL(name, args_type, max_threads)                                   \
    static inline __attribute__((always_inline)) void name##_body(args_type args);      \
    static void name##_thread(const void *args) {                                       \
        name##_body(*(const args_type *)args);                                          \
    }                                                                                   \
    __attribute__((constructor)) static void name##_register(void) {                    \
        static emulated_kernel kernel = {                                               \
            #name, __BASE_FILE__, name##_thread, sizeof(args_type), max_threads, NULL}; \
        emulator_add_kernel(&kernel);                                                   \
    }                                                                                   \
    static inline void name##_body(const args_type args)

/* One block runs at a time, so a static variable is the block's. */
#define EMULATED_SHARED(declaration, name)            \
    static declaration;                               \
    static uint64_t name##_block;                     \
    if (name##_block != emulated_block_number) {      \
        name##_block = emulated_block_number;         \
        emulator_claim_shared(&(name), sizeof(name)); \
    }                                                 \
    (void)0
#define QW_SHARED(type, name) EMULATED_SHARED(type name, name)
#define QW_SHARED_ARRAY(type, name, count) EMULATED_SHARED(type name[count], name)
#define QW_SHARED_DYNAMIC(type, name) type *const name = (type *)emulated_dynamic_shared

/* The dynamic part starts at 16, which is all the alignment that a card promises. */
#define qw_shared_address(at) ((uint32_t)((const char *)(at)-emulated_dynamic_shared) + 16)
#define qw_shared_word(address) ((uint32_t *)(emulated_dynamic_shared + ((address)-16)))

#define QW_UNROLL
#define QW_NO_UNROLL
#define QW_RESTRICT __restrict__
#define QW_NO_INLINE static __attribute__((noinline, unused))

/* ---- Barriers and warps --------------------------------------------------------------------- */

#define EMULATED_TEXT(text) #text
#define EMULATED_LINE(line) EMULATED_TEXT(line)
#define EMULATED_HERE __FILE__ ":" EMULATED_LINE(__LINE__)

#define qw_sync_block() emulator_barrier(EMULATED_HERE)
#define qw_arrive_and_wait(counter, target) emulated_arrive(counter, target, EMULATED_HERE)

QW_INLINE void emulated_arrive(uint32_t *counter, uint32_t target, const char *place) {
    emulated_arrivals++;
    for (++*counter; *counter < target;) emulator_pause(place);
}

#define QW_ALL_LANES 0xFFFFFFFFU
#define qw_sync_warp() ((void)emulator_meet(EMULATED_HERE, 0, NULL))
#define qw_ballot(holds) ((uint32_t)emulator_meet(EMULATED_HERE, (holds) != 0, emulated_vote)[0])

QW_INLINE void emulated_vote(uint64_t *values) {
    for (int32_t lane = 1; lane < QW_WARP; lane++) values[0] |= values[lane] << lane;
}

/* Shows the lanes one another's values, and yields the one at `source`. Narrow types are promoted,
 * as CUDA's overloads would have it. */
#define EMULATED_EXCHANGE(value, combine, source)                                               \
    __extension__({                                                                             \
        union {                                                                                 \
            uint64_t bits;                                                                      \
            __typeof__((value) + 0) number;                                                     \
        } exchanged = {0};                                                                      \
        exchanged.number = (value);                                                             \
        const uint32_t exchanged_from = (source);                                               \
        exchanged.bits = emulator_meet(EMULATED_HERE, exchanged.bits, combine)[exchanged_from]; \
        exchanged.number;                                                                       \
    })

/* A lane that many places away, or this one if there is none. */
QW_INLINE uint32_t emulated_neighbour(int64_t distance) {
    const int64_t own = threadIdx.x % QW_WARP;
    return (uint32_t)(own + distance >= 0 && own + distance < QW_WARP ? own + distance : own);
}

#define qw_shuffle(value, lane) EMULATED_EXCHANGE(value, NULL, (uint32_t)(lane) % QW_WARP)
#define qw_shuffle_xor(value, mask) qw_shuffle(value, threadIdx.x ^ (uint32_t)(mask))
#define qw_shuffle_up(value, distance) \
    EMULATED_EXCHANGE(value, NULL, emulated_neighbour(-(int64_t)(distance)))

#define EMULATED_REDUCTION(name, type, combined)         \
    QW_INLINE void emulated_##name(uint64_t *values) {   \
        type total;                                      \
        type other;                                      \
        memcpy(&total, values, sizeof total);            \
        for (int32_t lane = 1; lane < QW_WARP; lane++) { \
            memcpy(&other, values + lane, sizeof other); \
            total = combined;                            \
        }                                                \
        memcpy(values, &total, sizeof total);            \
    }
#define EMULATED_EXTREMES(type)                                \
    EMULATED_REDUCTION(min_##type, type, QW_MIN(total, other)) \
    EMULATED_REDUCTION(max_##type, type, QW_MAX(total, other))

EMULATED_REDUCTION(sum, uint64_t, total + other)
EMULATED_EXTREMES(int32_t)
EMULATED_EXTREMES(uint32_t)
EMULATED_EXTREMES(int64_t)
EMULATED_EXTREMES(uint64_t)
EMULATED_REDUCTION(min_float, float, fminf(total, other))
EMULATED_REDUCTION(max_float, float, fmaxf(total, other))
EMULATED_REDUCTION(min_double, double, fmin(total, other))
EMULATED_REDUCTION(max_double, double, fmax(total, other))

/* clang-format off */
#define EMULATED_EXTREME(which, value)                                                    \
    _Generic((value) + 0, int32_t: emulated_##which##_int32_t,                            \
             uint32_t: emulated_##which##_uint32_t, int64_t: emulated_##which##_int64_t,  \
             uint64_t: emulated_##which##_uint64_t, float: emulated_##which##_float,      \
             double: emulated_##which##_double)
#define EMULATED_IF_INTEGER(value, result) \
    _Generic(value, int32_t: result, uint32_t: result, int64_t: result, uint64_t: result)
/* clang-format on */

#define qw_warp_sum(value) \
    EMULATED_EXCHANGE(value, EMULATED_IF_INTEGER((value) + 0, emulated_sum), 0)
#define qw_warp_min(value) EMULATED_EXCHANGE(value, EMULATED_EXTREME(min, value), 0)
#define qw_warp_max(value) EMULATED_EXCHANGE(value, EMULATED_EXTREME(max, value), 0)

/* ---- Atomics: threads take turns, so these are plain ---------------------------------------- */

#define EMULATED_ATOMIC(name, type, updated)                        \
    QW_INLINE type emulated_##name##_##type(type *at, type value) { \
        const type old = *at;                                       \
        *at = updated;                                              \
        return old;                                                 \
    }
#define EMULATED_ATOMICS(type)                                          \
    EMULATED_ATOMIC(add, type, (type)((uint64_t)old + (uint64_t)value)) \
    EMULATED_ATOMIC(or, type, old | value)                              \
    EMULATED_ATOMIC(exchange, type, value)                              \
    EMULATED_ATOMIC(most, type, QW_MAX(old, value))

EMULATED_ATOMICS(int32_t)
EMULATED_ATOMICS(uint32_t)
EMULATED_ATOMICS(int64_t)
EMULATED_ATOMICS(uint64_t)

/* clang-format off */
#define EMULATED_ATOMIC_FOR(name, at)                                                        \
    _Generic(*(at), int32_t: emulated_##name##_int32_t, uint32_t: emulated_##name##_uint32_t, \
             int64_t: emulated_##name##_int64_t, uint64_t: emulated_##name##_uint64_t)
/* clang-format on */

#define qw_atomic_add(at, value) EMULATED_ATOMIC_FOR(add, at)(at, value)
#define qw_atomic_or(at, value) EMULATED_ATOMIC_FOR(or, at)(at, value)
#define qw_atomic_exchange(at, value) EMULATED_ATOMIC_FOR(exchange, at)(at, value)
#define qw_atomic_max(at, value) EMULATED_ATOMIC_FOR(most, at)(at, value)

/* ---- Loads, bits and floats ----------------------------------------------------------------- */

/* A card faults when these are given shared memory, a local or the kernel's argument. */
#define qw_load_constant(at) (*(__typeof__(&*(at)))emulator_global(at, EMULATED_HERE))
#define qw_load_fresh(at) qw_load_constant(at)
#define qw_load_pinned(at) qw_load_constant(at)
#define qw_global(at) (at)

QW_INLINE uint32_t qw_byte_perm(uint32_t low, uint32_t high, uint32_t selector) {
    const uint64_t bytes = (uint64_t)high << 32 | low;
    uint32_t result = 0;
    for (int32_t i = 0; i < 4; i++)
        result |= (uint32_t)(bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
    return result;
}

#define qw_popcount(word) __builtin_popcount(word)
#define qw_lowest_bit(word) (__builtin_ffs((int)(word)) - 1)

QW_INLINE float qw_as_float(uint32_t word) {
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* Off by up to an ulp, as the card's may be, so that no result comes to depend on it. */
QW_INLINE float qw_fast_divide(float a, float b) {
    if (fabsf(b) > 0x1p126F) return a * 0.0F;
    const float exact = a / b;
    return isnormal(exact) ? qw_as_float(qw_float_bits(exact) ^ 1) : exact;
}

QW_INLINE int32_t qw_round_int32(float value) {
    if (fabsf(value) < 0x1p31F) return (int32_t)rintf(value);
    if (isnan(value)) return 0;
    return value > 0 ? INT32_MAX : INT32_MIN;
}

#endif
