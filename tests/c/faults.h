/* Failing the library's host allocations. Only for programs called test_NAME_faults.c, which are
 * linked so that malloc and its relatives come here. */
#ifndef QW_TESTS_FAULTS_H
#define QW_TESTS_FAULTS_H

#include <stdint.h>

/* Makes the n-th allocation from now fail; 0 makes none fail. Returns how far off the earlier
 * setting's failure still was, which is 0 if it has happened. */
int64_t faults_arm(int64_t n);

/* Allocations less releases, so far. */
int64_t faults_live_blocks(void);

#endif
