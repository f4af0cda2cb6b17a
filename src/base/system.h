/* What the process may use of its machine. A container's limits count (cgroups v1 and v2). */
#ifndef QW_BASE_SYSTEM_H
#define QW_BASE_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

/* `root` is "" for this machine, or a folder that stands for / in a test. */
int32_t qw_system_cpus(const char *root);
size_t qw_system_free_bytes(const char *root);

#endif
