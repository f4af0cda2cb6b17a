#include "faults.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

static atomic_int_fast64_t countdown;
static atomic_int_fast64_t n_live;

int64_t faults_arm(int64_t n) {
    const int64_t left = atomic_exchange(&countdown, n);
    return left > 0 ? left : 0;
}

int64_t faults_live_blocks(void) {
    return n_live;
}

static bool fails(void) {
    return countdown > 0 && --countdown == 0;
}

static void *counted(void *memory) {
    n_live += memory != NULL;
    return memory;
}

/* The linker's --wrap gives these their names. */
#define WRAPPED(type, name, ...)                            \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrap_##name(__VA_ARGS__)

WRAPPED(void *, malloc, size_t size_bytes) {
    return fails() ? NULL : counted(real_malloc(size_bytes));
}

WRAPPED(void *, calloc, size_t count, size_t size_bytes) {
    return fails() ? NULL : counted(real_calloc(count, size_bytes));
}

WRAPPED(void *, realloc, void *memory, size_t size_bytes) {
    if (fails()) return NULL;
    return memory ? real_realloc(memory, size_bytes) : counted(real_realloc(NULL, size_bytes));
}

WRAPPED(int, posix_memalign, void **out, size_t alignment, size_t size_bytes) {
    const int result = fails() ? ENOMEM : real_posix_memalign(out, alignment, size_bytes);
    n_live += result == 0;
    return result;
}

WRAPPED(void, free, void *memory) {
    n_live -= memory != NULL;
    real_free(memory);
}
