#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *qw_version(void) {
    return QW_VERSION;
}

void qw_blank_controls(char *message) {
    for (; *message; message++)
        if ((unsigned char)*message < ' ' || *message == '\x7f') *message = ' ';
}

void qw_error_set(qw_error *err, const char *format, ...) {
    if (!err) return;
    qw_error fresh; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    qw_blank_controls(fresh.message);
    memcpy(err->message, fresh.message, strlen(fresh.message) + 1);
}

void qw_error_prefix(qw_error *err, const char *format, ...) {
    if (!err) return;
    char context[sizeof err->message / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    qw_error_set(err, "%s: %s", context, err->message);
}
