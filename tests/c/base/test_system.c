/* A container's limits, read from a made-up /proc and /sys. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/pool.h"
#include "base/system.h"
#include "check.h"
#include "folders.h"
#include "math/portable.h"

static void put(const char *root, const char *name, const char *text) {
    char path[512];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    CHECK_OK(qw_file_write(path, text, strlen(text), ERR));
}

/* A quota of one CPU shows on any machine with two; one of two, on any with three. */
TEST(a_quota_of_version_2_sets_the_threads) {
    const char *root = folder_create();
    const int32_t n_cpus = qw_system_cpus(root);
    put(root, "proc/self/cgroup", "0::/pod/job\n");
    put(root, "sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
    CHECK_INT(qw_system_cpus(root), n_cpus);
    put(root, "sys/fs/cgroup/pod/job/cpu.max", "200000 100000\n");
    CHECK_INT(qw_system_cpus(root), QW_MIN(n_cpus, 2));
    put(root, "sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
    CHECK_INT(qw_system_cpus(root), 1);
    folder_remove(root);
}

/* Inside the container, the group that /proc names is mounted as the root. */
TEST(a_quota_of_version_1_sets_the_threads) {
    const char *root = folder_create();
    const int32_t n_cpus = qw_system_cpus(root);
    put(root, "proc/self/cgroup", "5:pids:/docker/f00\n4:cpu,cpuacct:/docker/f00\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    const char *const quotas[] = {"-1\n", "200000\n", "150000\n", "100000\n", "junk"};
    const int32_t allowed[] = {n_cpus, 2, 2, 1, n_cpus};
    for (size_t i = 0; i < sizeof quotas / sizeof *quotas; i++) {
        put(root, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", quotas[i]);
        CHECK_INT(qw_system_cpus(root), QW_MIN(n_cpus, allowed[i]));
    }
    folder_remove(root);
}

TEST(a_memory_limit_counts_but_cached_files_do_not) {
    const char *root = folder_create();
    put(root, "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
    CHECK_INT(qw_system_free_bytes(root), 8000 * 1024);
    put(root, "proc/self/cgroup", "0::/\n3:memory:/\n");
    put(root, "sys/fs/cgroup/memory.max", "5000000\n");
    put(root, "sys/fs/cgroup/memory.stat", "anon 1000000\nfile 3000000\n");
    CHECK_INT(qw_system_free_bytes(root), 4000000);
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "3000000\n");
    put(root, "sys/fs/cgroup/memory/memory.stat", "total_cache 9\ntotal_rss 500000\n");
    CHECK_INT(qw_system_free_bytes(root), 2500000);
    put(root, "sys/fs/cgroup/memory/memory.stat",
        "rss 100\ninactive_anon 4096\nactive_anon 96\ntotal_rss 2000000\ntotal_rss_huge 0\n");
    CHECK_INT(qw_system_free_bytes(root), 1000000);
    put(root, "sys/fs/cgroup/memory.stat", "inactive_anon 7\nanon_thp 9\nanon 4500000\n");
    CHECK_INT(qw_system_free_bytes(root), 500000);
    folder_remove(root);
}

TEST(the_variable_of_openmp_lowers_only_the_default_threads) {
    const int32_t n_cpus = qw_system_cpus("");
    const char *const settings[] = {"1", "1,4", "100000", "0", "junk"};
    const int32_t allowed[] = {1, 1, n_cpus, n_cpus, n_cpus};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        CHECK_INT(setenv("OMP_NUM_THREADS", settings[i], 1), 0);
        CHECK_INT(qw_thread_count(0), allowed[i]);
        CHECK_INT(qw_thread_count(3), 3);
    }
    CHECK_INT(unsetenv("OMP_NUM_THREADS"), 0);
}
