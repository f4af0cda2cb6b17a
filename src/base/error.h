/* Reporting failure.
 *
 * The rest of the folder knows nothing of trees either:
 *
 *   memory, packed            checked allocation; several arrays in one block
 *   log, mailbox, switches    messages and progress; those of other threads; QUICKWOOD_* settings
 *   thread, library, system   threads and processes; shared libraries; the machine's limits
 *   file, path, socket        files; asking about them by name; TCP
 *   gzip, recode              unpacking; other encodings
 *   platform, program         what each system has; a program's arguments, terminal and Ctrl-C
 *   handle, heap, berkeley    the system's own calls, which file, memory and socket build on
 *   pool, tasks               the thread pool, and loops on it that can fail
 *   span, text, number, json  reading and writing text
 *   wire                      reading and writing bytes
 *   sort, pick                sorting integers; choosing k of n
 *
 * What differs between systems is written twice, in posix/ and windows/. A build takes one of them.
 */
#ifndef QW_BASE_ERROR_H
#define QW_BASE_ERROR_H

#include "base/platform.h"
#include "quickwood.h"

/* Messages quote names and values, which must not be able to start a line or steer a terminal. */
void qw_blank_controls(char *message);

void qw_error_set(qw_error *err, const char *format, ...) QW_PRINTF(2);

/* Puts "<context>: " in front of the message. */
void qw_error_prefix(qw_error *err, const char *format, ...) QW_PRINTF(2);

/* Records the message and yields `status`: return QW_FAIL(err, QW_ERROR_FILE, "...", ...). */
#define QW_FAIL(err, status, ...) (qw_error_set(err, __VA_ARGS__), status)

/* Returns a failure to the caller. */
#define QW_CHECK(call)                              \
    do {                                            \
        const qw_status qw_checked = (call);        \
        if (qw_checked != QW_OK) return qw_checked; \
    } while (0)

/* The same for a function with something to release: sets `status` and jumps to `done`. */
#define QW_TRY(call)                    \
    do {                                \
        status = (call);                \
        if (status != QW_OK) goto done; \
    } while (0)

#endif
