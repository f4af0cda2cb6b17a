/* What a program needs of the system. This is linked into the program, and not into the library,
 * which leaves the process's signals and streams alone. */
#ifndef QW_BASE_PROGRAM_H
#define QW_BASE_PROGRAM_H

#include <stdbool.h>
#include <stdio.h>

/* Makes the arguments and the console UTF-8, and has the standard streams pass bytes as they are.
 * False if out of memory. */
bool qw_program_start(int *argc, char ***argv);

/* From then on Ctrl-C, or a request to end, is only noted. A second one ends the program. */
void qw_program_catch_interrupts(void);
bool qw_program_is_interrupted(void);

/* If it was interrupted, ends the program in the way that tells a shell so. */
void qw_program_end_if_interrupted(void);

/* Whether stdout or stderr goes to a terminal that obeys escape sequences. */
bool qw_is_terminal(FILE *stream);

#endif
