#include "base/program.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t signal_received;

bool qw_program_start(int *argc, char ***argv) { /* NOLINT: another system changes them */
    (void)argc;
    (void)argv;
    (void)signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and is undone */
    return true;
}

static void on_signal(int number) {
    signal_received = number;
}

static void catch_signal(int number) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    struct sigaction before;
    if (sigaction(number, NULL, &before) != 0 || before.sa_handler == SIG_IGN) return;
    (void)sigaction(number, &action, NULL);
}

void qw_program_catch_interrupts(void) {
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
}

bool qw_program_is_interrupted(void) {
    return signal_received != 0;
}

void qw_program_end_if_interrupted(void) {
    if (signal_received) (void)raise(signal_received);
}

bool qw_is_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}
