#include "base/program.h"

#include <fcntl.h>
#include <io.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/windows/api.h"

/* The C library's own parser of the command line, which gives wmain() its arguments. */
int __wgetmainargs(int *argc, wchar_t ***argv, wchar_t ***environment, int expands_wildcards,
                   int *new_mode);

static atomic_bool is_interrupted;
static UINT code_page_before; /* the console outlives the program */

static void restore_console(void) {
    (void)fflush(stdout);
    (void)fflush(stderr);
    if (code_page_before) (void)SetConsoleOutputCP(code_page_before);
}

bool qw_program_start(int *argc, char ***argv) {
    (void)_setmode(_fileno(stdout), _O_BINARY);
    (void)_setmode(_fileno(stderr), _O_BINARY);
    code_page_before = GetConsoleOutputCP();
    if (code_page_before && atexit(restore_console) == 0) (void)SetConsoleOutputCP(CP_UTF8);

    wchar_t **wide = NULL;
    wchar_t **environment = NULL;
    int new_mode = 0;
    if (__wgetmainargs(argc, &wide, &environment, 0, &new_mode) < 0) return false;
    *argv = calloc((size_t)*argc + 1, sizeof **argv);
    for (int i = 0; *argv && i < *argc; i++)
        if (!((*argv)[i] = qw_windows_narrow(wide[i]))) return false;
    return *argv != NULL;
}

/* Runs on a thread of its own. What it does not handle ends the process. */
static BOOL WINAPI on_event(DWORD event) {
    const bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
    if (is_key && !atomic_exchange(&is_interrupted, true)) return TRUE;
    if (code_page_before) (void)SetConsoleOutputCP(code_page_before);
    return FALSE;
}

void qw_program_catch_interrupts(void) {
    (void)SetConsoleCtrlHandler(on_event, TRUE);
}

bool qw_program_is_interrupted(void) {
    return is_interrupted;
}

void qw_program_end_if_interrupted(void) {
    if (is_interrupted) exit((int)STATUS_CONTROL_C_EXIT);
}

bool qw_is_terminal(FILE *stream) {
    HANDLE console = (HANDLE)_get_osfhandle(_fileno(stream));
    DWORD mode = 0;
    return GetConsoleMode(console, &mode) &&
           SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}
