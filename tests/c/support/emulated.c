#include "emulated.h"

#include <dlfcn.h>
#include <string.h>

#include "check.h"

/* Loading the emulator does not start it, so settings can be made before the library does that. */
static void find_control(void *function, const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *found = driver ? dlsym(driver, name) : NULL;
    if (!found) {
        check_needs_gpu();
        check_skip("needs the emulator");
    }
    memcpy(function, &found, sizeof found);
}

void check_needs_emulator(void) {
    (void)emulated_get("gpus", -1);
}

void emulated_set(const char *name, int64_t value) {
    int (*set)(const char *, int64_t) = NULL;
    find_control((void *)&set, "emulator_set");
    CHECK_THAT(set(name, value), "the emulator has no %s", name);
}

int64_t emulated_get(const char *name, int32_t gpu) {
    int64_t (*get)(const char *, int) = NULL;
    find_control((void *)&get, "emulator_get");
    const int64_t value = get(name, gpu);
    CHECK_THAT(value >= 0, "the emulator has no %s", name);
    return value;
}
