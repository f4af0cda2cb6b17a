/* A temporary folder for a test. */
#ifndef QW_TESTS_FOLDERS_H
#define QW_TESTS_FOLDERS_H

/* The path holds until the next call. */
const char *folder_create(void);
int folder_count_entries(const char *folder);
void folder_remove(const char *folder);

#endif
