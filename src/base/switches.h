/* The QUICKWOOD_* environment variables that tests and tuning use. docs/emulator.md lists them. */
#ifndef QW_BASE_SWITCHES_H
#define QW_BASE_SWITCHES_H

#include <stdint.h>
#include <stdlib.h>

/* The variable as a number, or `otherwise` if it is not one. */
static inline int64_t qw_switch(const char *name, int64_t otherwise) {
    const char *text = getenv(name);
    char *end = NULL;
    const int64_t value = text ? strtoll(text, &end, 10) : 0;
    return text && end != text && !*end ? value : otherwise;
}

/* A time-out in seconds: `usual_s`, unless QUICKWOOD_TIME_OUT_S gives one. */
static inline int64_t qw_time_out_switch(int64_t usual_s) {
    const int64_t seconds = qw_switch("QUICKWOOD_TIME_OUT_S", 0);
    return seconds > 0 ? seconds : usual_s;
}

#endif
