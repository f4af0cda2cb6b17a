/* Lets R's .C() read how much memory the emulated GPUs have given out. */
#include "../emulator/controls.h"

void used_bytes(double *out) {
    *out = (double)emulator_get("used_bytes", -1);
}
