/* The emulator's settings and counters (tests/emulator/controls.h). Each of these skips the test
 * when the GPU is a real one. */
#ifndef QW_TESTS_EMULATED_H
#define QW_TESTS_EMULATED_H

#include <stdint.h>

void check_needs_emulator(void);
void emulated_set(const char *name, int64_t value);

/* `gpu` is -1 for the sum over all. */
int64_t emulated_get(const char *name, int32_t gpu);

#endif
