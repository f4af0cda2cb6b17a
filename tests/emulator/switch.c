/* Switching stacks. swapcontext() makes a system call each time, which would be most of the cost of
 * a kernel. */
#include "emulator/switch.h"

#include <string.h>

/* The switch pushes the registers that a call must preserve, changes stacks, and pops them. */
#if defined(__x86_64__)
/* Above its return address, Windows gives a function four words of its own. */
enum { FRAME_WORDS = 12, RETURN_WORD = 6 };
#define SWITCH                                                           \
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n" \
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"                                 \
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 11 };
#define EACH_PAIR(op)                                                                   \
    op " x19, x20, [sp]\n" op " x21, x22, [sp, 16]\n" op " x23, x24, [sp, 32]\n" op     \
       " x25, x26, [sp, 48]\n" op " x27, x28, [sp, 64]\n" op " x29, x30, [sp, 80]\n" op \
       " d8, d9, [sp, 96]\n" op " d10, d11, [sp, 112]\n" op " d12, d13, [sp, 128]\n" op \
       " d14, d15, [sp, 144]\n"
#define SWITCH                                                                                 \
    "sub sp, sp, 160\n" EACH_PAIR("stp") "mov x2, sp\n str x2, [x0]\n mov sp, x1\n" EACH_PAIR( \
        "ldp") "add sp, sp, 160\n ret\n"
#else
#error "The emulator switches stacks only on x86-64 and aarch64"
#endif

#ifdef _WIN32
__asm__(".text\n.globl emulator_switch\n.balign 16\nemulator_switch:\n" SWITCH);
#else
__asm__(".pushsection .text\n.globl emulator_switch\n.hidden emulator_switch\n.balign 16\n"
        "emulator_switch:\n" SWITCH ".popsection\n");
#endif

void *emulator_fresh_stack(char *top, void (*start)(void)) {
    void **frame = (void **)top - FRAME_WORDS;
    memset((void *)frame, 0, FRAME_WORDS * sizeof *frame);
    memcpy((void *)&frame[RETURN_WORD], (const void *)&start, sizeof start);
    return (void *)frame;
}
