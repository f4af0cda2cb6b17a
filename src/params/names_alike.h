#ifndef QW_PARAMS_NAMES_ALIKE_H
#define QW_PARAMS_NAMES_ALIKE_H

#include "base/span.h"

/* Whether two names differ at most in case and in what stands between their words. */
bool qw_names_alike(qw_span a, qw_span b);

#endif
