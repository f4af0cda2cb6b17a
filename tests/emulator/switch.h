#ifndef QW_EMULATOR_SWITCH_H
#define QW_EMULATOR_SWITCH_H

/* Goes on with the stack `to`, leaving in `*from` what another switch needs to come back. */
#ifdef _WIN32
void emulator_switch(void **from, void *to) __attribute__((sysv_abi));
#else
void emulator_switch(void **from, void *to) __attribute__((visibility("hidden")));
#endif

/* A stack that enters `start`, which must not return. `top` is aligned to 16 bytes. */
void *emulator_fresh_stack(char *top, void (*start)(void));

#endif
