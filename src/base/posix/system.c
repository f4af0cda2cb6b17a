#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for sched_getaffinity */
#endif
#include "base/system.h"

#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "math/portable.h"

enum { TEXT_BYTES = 8192, PATH_BYTES = 1024 };

static bool read_text(const char *folder, const char *name, char text[TEXT_BYTES]) {
    char path[2 * PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const ssize_t size_bytes = read(file, text, TEXT_BYTES - 1);
    (void)close(file);
    text[QW_MAX(size_bytes, 0)] = '\0';
    return size_bytes > 0;
}

/* The number at `text`, or -1, as for the word "max". */
static int64_t number_at(const char *text) {
    char *end = NULL;
    const int64_t value = text ? strtoll(text, &end, 10) : -1;
    return end == text ? -1 : value;
}

/* The number after `key` on the first line of a file that starts with it, or -1. */
static int64_t read_number(const char *folder, const char *name, const char *key) {
    char text[TEXT_BYTES];
    if (!read_text(folder, name, text)) return -1;
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (strncmp(line, key, strlen(key)) == 0) return number_at(line + strlen(key));
    return -1;
}

/* What one control group allows, or -1 if it sets no limit. */
typedef int64_t limit_fn(const char *folder);

static int64_t cpu_limit(const char *folder) {
    int64_t quota = read_number(folder, "cpu.max", "");
    char text[TEXT_BYTES];
    int64_t period = read_text(folder, "cpu.max", text) ? number_at(strchr(text, ' ')) : -1;
    if (quota <= 0) {
        quota = read_number(folder, "cpu.cfs_quota_us", "");
        period = read_number(folder, "cpu.cfs_period_us", "");
    }
    return quota > 0 && period > 0 ? qw_divide_up(quota, period) : -1;
}

static int64_t memory_limit(const char *folder) {
    int64_t limit = read_number(folder, "memory.max", "");
    if (limit < 0) limit = read_number(folder, "memory.limit_in_bytes", "");
    if (limit < 0) return -1;
    /* Cached files do not count, since they give way. Versions 2 and 1 differ in their keys. */
    int64_t used = read_number(folder, "memory.stat", "anon ");
    if (used < 0) used = read_number(folder, "memory.stat", "total_rss ");
    return QW_MAX(limit - QW_MAX(used, 0), 0);
}

/* Lowers `least` to the limits of a group and of its ancestors. */
static int64_t climb(const char *mount, const char *group, limit_fn *limit, int64_t least) {
    char folder[PATH_BYTES];
    if (snprintf(folder, sizeof folder, "%s%s", mount, group) >= PATH_BYTES) return least;
    for (;;) {
        const int64_t own = limit(folder);
        if (own >= 0) least = QW_MIN(least, own);
        char *slash = strrchr(folder + strlen(mount), '/');
        if (!slash) return least;
        *slash = '\0';
    }
}

/* Each line of /proc/self/cgroup is "id:controllers:group"; version 2 has no controllers. */
static int64_t container_limit(const char *root, limit_fn *limit, int64_t least) {
    char text[TEXT_BYTES];
    if (!read_text(root, "proc/self/cgroup", text)) return least;
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        if (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory")) continue;
        char mount[PATH_BYTES];
        (void)snprintf(mount, sizeof mount, "%s/sys/fs/cgroup/%s", root, controllers);
        least = climb(mount, group, limit, least);
    }
    return least;
}

int32_t qw_system_cpus(const char *root) {
    int64_t n_cpus = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) n_cpus = CPU_COUNT(&allowed);
#endif
    n_cpus = container_limit(root, cpu_limit, n_cpus);
    return (int32_t)QW_MAX(n_cpus, 1);
}

size_t qw_system_free_bytes(const char *root) {
    const int64_t page_bytes = sysconf(_SC_PAGESIZE);
    int64_t free_bytes = read_number(root, "proc/meminfo", "MemAvailable:") * 1024;
    if (free_bytes < 0) free_bytes = sysconf(_SC_PHYS_PAGES) * page_bytes;
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < (rlim_t)INT64_MAX) {
        const int64_t mapped_bytes = read_number(root, "proc/self/statm", "") * page_bytes;
        free_bytes = QW_MIN(free_bytes, (int64_t)space.rlim_cur - QW_MAX(mapped_bytes, 0));
    }
    return (size_t)container_limit(root, memory_limit, QW_MAX(free_bytes, 0));
}
