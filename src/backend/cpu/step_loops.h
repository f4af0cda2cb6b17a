/* Turns a family's list of steps into loops and qw_step records; steps/step.h shows how.
 *
 * Include it first: a step is only inlined into a loop that was compiled with the same options.
 * None of these changes a result. */
#ifndef QW_BACKEND_CPU_STEP_LOOPS_H
#define QW_BACKEND_CPU_STEP_LOOPS_H

#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE__)
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic", "unswitch-loops", \
                     "no-trapping-math", "no-math-errno")
/* These three passes move work into branches, which then cannot become vector selects. */
#pragma GCC optimize("no-thread-jumps", "no-tree-pre", "no-tree-sink")
#define QW_INDEPENDENT _Pragma("GCC ivdep")
#else
#define QW_INDEPENDENT
#endif

#include "backend/cpu/backend.h"
#include "backend/cpu/steps.h"

#define QW_EACH_ITEM(first, end) for (int64_t item = (first); item < (end); item++)

#define QW_LOOP_MAP(name, n_terms) QW_INDEPENDENT QW_EACH_ITEM(first, end) name(&args, item);
#define QW_LOOP_HEAVY(name, n_terms) QW_EACH_ITEM(first, end) name(&args, item);
#define QW_LOOP_WARP QW_LOOP_HEAVY
#define QW_LOOP_TALLY(name, n_terms) \
    QW_EACH_ITEM(first, end) name(&args, item, (qw_tally){counters});
#define QW_LOOP_BLOCK QW_LOOP_TALLY

#define QW_LOOP_SUM(name, n_terms)                                                 \
    double batch[n_terms][QW_SUM_BATCH];                                           \
    for (int64_t start = first; start < end; start += QW_SUM_BATCH) {              \
        const int64_t count = QW_MIN(end - start, QW_SUM_BATCH);                   \
        QW_INDEPENDENT QW_EACH_ITEM(0, count) {                                    \
            double terms[n_terms] = {0};                                           \
            name(&args, start + item, terms);                                      \
            for (int32_t i = 0; i < (n_terms); i++) batch[i][item] = terms[i];     \
        }                                                                          \
        for (int32_t i = 0; i < (n_terms); i++)                                    \
            qw_cpu_sum_batch((qw_exact *)counters + i, batch[i], count, has_avx2); \
    }

#define QW_EACH_BATCH(first, end)                                                     \
    for (int64_t start = (first), count; (count = QW_MIN((end)-start, QW_BATCH)) > 0; \
         start += count)
#define QW_LOOP_BATCH(name, n_terms) QW_EACH_BATCH(first, end) name(&args, start, (int32_t)count);
#define QW_LOOP_BATCH_SUM(name, n_terms)                                \
    QW_EACH_BATCH(first, end) {                                         \
        double terms[QW_BATCH];                                         \
        name(&args, start, (int32_t)count, terms);                      \
        qw_cpu_sum_batch((qw_exact *)counters, terms, count, has_avx2); \
    }

#define QW_LOOP_FOLD(name, n_terms, type, fold)                                          \
    type results[n_terms];                                                               \
    memcpy(results, counters, sizeof results);                                           \
    QW_INDEPENDENT QW_EACH_ITEM(first, end) {                                            \
        type terms[n_terms] = {0};                                                       \
        name(&args, item, terms);                                                        \
        for (int32_t i = 0; i < (n_terms); i++) results[i] = fold(results[i], terms[i]); \
    }                                                                                    \
    memcpy(counters, results, sizeof results);
#define QW_PLUS(a, b) ((a) + (b))
#define QW_LOOP_TOTAL(name, n_terms) QW_LOOP_FOLD(name, n_terms, int64_t, QW_PLUS)
#define QW_LOOP_MAX(name, n_terms) QW_LOOP_FOLD(name, n_terms, uint64_t, QW_MAX)

/* A family may redefine this to say whether a step's arguments have `weights`, or `precise_labels`.
 * Each case then gets a loop of its own. Otherwise vector code reads the absent array under an
 * empty mask, which at a null address takes the processor hundreds of cycles. */
#define QW_LOOP_HAS(args, array) false

/* `args` if they are of that type, or else empty ones. */
#define QW_ARGS_OF(type, args) _Generic(args, type : args, default : (type){0})

#define QW_IN_EITHER_CASE(condition, ...) \
    if (condition) {                      \
        __VA_ARGS__                       \
    } else {                              \
        __VA_ARGS__                       \
    }

/* The arguments are copied so that the compiler knows that no store changes them. */
#define QW_DEFINE_LOOP(loop, is_avx2, args_type, body)                                       \
    __attribute__((flatten)) static void loop(const void *given, int64_t first, int64_t end, \
                                              int64_t *counters) {                           \
        const args_type args = *(const args_type *)given;                                    \
        const bool has_avx2 = is_avx2;                                                       \
        (void)counters, (void)has_avx2;                                                      \
        QW_IN_EITHER_CASE(QW_LOOP_HAS(args, weights),                                        \
                          QW_IN_EITHER_CASE(QW_LOOP_HAS(args, precise_labels), body))        \
    }

#if defined(__x86_64__)
#define QW_DEFINE_AVX2_LOOP(loop, args_type, ...) \
    QW_AVX2 QW_DEFINE_LOOP(loop, true, args_type, QW_WHOLE(__VA_ARGS__))
#define QW_AVX2_LOOP(name) name##_avx2
#else
#define QW_DEFINE_AVX2_LOOP(loop, args_type, ...)
#define QW_AVX2_LOOP(name) NULL
#endif
#define QW_WHOLE(...) __VA_ARGS__

#define QW_DEFINE_STEP(kind, name, args_type, n_terms)                                           \
    _Static_assert(sizeof(args_type) <= QW_MAX_STEP_BYTES && (int)(n_terms) <= QW_MAX_TERMS,     \
                   #name " has too many arguments or terms");                                    \
    QW_DEFINE_LOOP(name##_plain, false, args_type, QW_LOOP_##kind(name, n_terms))                \
    QW_DEFINE_AVX2_LOOP(name##_avx2, args_type, QW_LOOP_##kind(name, n_terms))                   \
    const qw_step name##_step = {QW_STEP_##kind,     n_terms,   sizeof(args_type), name##_plain, \
                                 QW_AVX2_LOOP(name), QW_FAMILY, #name "_kernel"};

#endif
