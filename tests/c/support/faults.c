#include "faults.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "emulated.h"

typedef enum fault { ALLOCATION, DISK, KILL, THREAD, N_FAULTS } fault;

static atomic_int_fast64_t countdowns[N_FAULTS];
static atomic_int_fast64_t n_live;

static int64_t arm(fault kind, int64_t n) {
    const int64_t left = atomic_exchange(&countdowns[kind], n);
    return left > 0 ? left : 0;
}

int64_t faults_arm(int64_t n) {
    return arm(ALLOCATION, n);
}

int64_t faults_arm_disk(int64_t n) {
    return arm(DISK, n);
}

int64_t faults_arm_kill(int64_t n) {
    return arm(KILL, n);
}

int64_t faults_arm_thread(int64_t n) {
    return arm(THREAD, n);
}

int64_t faults_arm_driver(int64_t n) {
    const int64_t left = emulated_get("fail_call", -1);
    emulated_set("fail_call", n);
    return left;
}

int64_t faults_live_blocks(void) {
    return n_live;
}

static bool fails(fault kind) {
    return countdowns[kind] > 0 && atomic_fetch_sub(&countdowns[kind], 1) == 1;
}

static bool disk_fails(void) {
    if (fails(KILL)) (void)raise(SIGKILL);
    if (!fails(DISK)) return false;
    errno = ENOSPC;
    return true;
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
    return fails(ALLOCATION) ? NULL : counted(real_malloc(size_bytes));
}

WRAPPED(void *, calloc, size_t count, size_t size_bytes) {
    return fails(ALLOCATION) ? NULL : counted(real_calloc(count, size_bytes));
}

WRAPPED(void *, realloc, void *memory, size_t size_bytes) {
    if (fails(ALLOCATION)) return NULL;
    return memory ? real_realloc(memory, size_bytes) : counted(real_realloc(NULL, size_bytes));
}

WRAPPED(int, posix_memalign, void **out, size_t alignment, size_t size_bytes) {
    const int result = fails(ALLOCATION) ? ENOMEM : real_posix_memalign(out, alignment, size_bytes);
    n_live += result == 0;
    return result;
}

WRAPPED(void, free, void *memory) {
    n_live -= memory != NULL;
    real_free(memory);
}

WRAPPED(char *, realpath, const char *path, char *out) {
    return out ? real_realpath(path, out) : counted(real_realpath(path, NULL));
}

/* With a fault ahead, writes fall short, so that it can come in the middle of a small file. */
WRAPPED(ssize_t, write, int file, const void *bytes, size_t size_bytes) {
    enum { SHORT_BYTES = 1000 };
    const bool is_short = size_bytes > SHORT_BYTES && countdowns[DISK] + countdowns[KILL] > 0;
    return disk_fails() ? -1 : real_write(file, bytes, is_short ? SHORT_BYTES : size_bytes);
}

WRAPPED(int, fsync, int file) {
    return disk_fails() ? -1 : real_fsync(file);
}

WRAPPED(int, rename, const char *from, const char *to) {
    return disk_fails() ? -1 : real_rename(from, to);
}

WRAPPED(int, pthread_create, pthread_t *out, const pthread_attr_t *attributes,
        void *(*start)(void *), void *argument) {
    return fails(THREAD) ? EAGAIN : real_pthread_create(out, attributes, start, argument);
}
