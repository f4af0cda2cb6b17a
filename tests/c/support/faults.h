/* Failing the library's host allocations, writes, thread starts and driver calls. Only for programs
 * called test_NAME_faults.c, which are linked so that those calls come here. */
#ifndef QW_TESTS_FAULTS_H
#define QW_TESTS_FAULTS_H

#include <stdint.h>

/* Makes the n-th allocation from now fail; 0 makes none fail. Returns how far off the earlier
 * setting's failure still was, which is 0 if it has happened. */
int64_t faults_arm(int64_t n);

/* The same for write, fsync and rename, which find the disk full. */
int64_t faults_arm_disk(int64_t n);

/* The same, but the process is killed at that call. */
int64_t faults_arm_kill(int64_t n);

/* The same for pthread_create. */
int64_t faults_arm_thread(int64_t n);

/* The same for the calls of the emulated driver. */
int64_t faults_arm_driver(int64_t n);

typedef int64_t faults_arm_fn(int64_t n);

/* Allocations less releases, so far. */
int64_t faults_live_blocks(void);

#endif
