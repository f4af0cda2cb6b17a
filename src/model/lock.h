/* Locks for models and predictors that a forked child always finds open.
 *
 * Hold one only briefly, and never two at once: unrelated objects may share a lock. */
#ifndef QW_MODEL_LOCK_H
#define QW_MODEL_LOCK_H

void qw_lock(const void *object);
void qw_unlock(const void *object);

#endif
