/* The CPU's side of backend/bin.h. */
#ifndef QW_BACKEND_CPU_BIN_H
#define QW_BACKEND_CPU_BIN_H

#include "backend/bin.h"

qw_status qw_cpu_survey(qw_backend *backend, const qw_survey *survey, qw_error *err);

#endif
