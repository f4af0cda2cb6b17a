#include "base/system.h"

#include "base/windows/api.h"

/* The mask is empty once the process has threads in several groups of 64 processors. */
int32_t qw_system_cpus(const char *root) {
    DWORD_PTR allowed = 0;
    DWORD_PTR present = 0;
    (void)root;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed)
        return __builtin_popcountll(allowed);
    return (int32_t)max(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

/* Windows gives no more memory than it can commit, which a job's limit lowers. */
size_t qw_system_free_bytes(const char *root) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    (void)root;
    if (!GlobalMemoryStatusEx(&memory)) return SIZE_MAX;
    return min(memory.ullAvailPhys, memory.ullAvailPageFile);
}
