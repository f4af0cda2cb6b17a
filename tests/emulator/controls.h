/* What tests may ask of the emulator, beyond the driver's own calls. Find these with dlsym. */
#ifndef QW_EMULATOR_CONTROLS_H
#define QW_EMULATOR_CONTROLS_H

#include <stdint.h>

/* Changes a setting of settings.def, or a counter of every device. Returns 0 if there is no such
 * name. */
int emulator_set(const char *name, int64_t value);

/* A setting, or a counter of one device or (for -1) summed over all. -1 if there is no such name.
 */
int64_t emulator_get(const char *name, int device);

/* The name of kernel number `index`, from 0. NULL past the last. */
const char *emulator_kernel_name(int index);

#define EMULATED_COUNTERS(COUNTER)                            \
    COUNTER(used_bytes) /* of device memory */                \
    COUNTER(peak_bytes)                                       \
    COUNTER(pinned_bytes)                                     \
    COUNTER(allocations) /* ever made */                      \
    COUNTER(uploaded_bytes)                                   \
    COUNTER(downloaded_bytes)                                 \
    COUNTER(peer_bytes) /* received from other devices */     \
    COUNTER(launches)                                         \
    COUNTER(cooperative_launches)                             \
    COUNTER(waits)                                            \
    COUNTER(contexts) /* 1 once the device's has been made */ \
    COUNTER(streams)  /* alive, as are the events */          \
    COUNTER(events)                                           \
    COUNTER(machine_code_loads)                               \
    COUNTER(ptx_loads)                                        \
    COUNTER(faults) /* after one, the device fails until this is set to 0 */

#endif
