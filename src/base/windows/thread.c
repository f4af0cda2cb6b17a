#include "base/thread.h"

#include <errno.h>
#include <process.h>

#include "base/windows/api.h"

#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 2
#endif

enum { TICKS_PER_S = 10000000 };

_Static_assert(sizeof(qw_mutex) == sizeof(SRWLOCK) && sizeof(qw_once) == sizeof(INIT_ONCE) &&
                   sizeof(qw_condition) == sizeof(CONDITION_VARIABLE),
               "each is one pointer");

static DWORD whole_ms(double seconds) {
    return seconds <= 0 ? 0 : (DWORD)min(seconds * 1000 + 1, INFINITE - 1);
}

void qw_mutex_lock(qw_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

bool qw_mutex_try_lock(qw_mutex *mutex) {
    return TryAcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void qw_mutex_unlock(qw_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void qw_shared_mutex_lock(qw_shared_mutex *mutex, bool alone) {
    (alone ? AcquireSRWLockExclusive : AcquireSRWLockShared)((SRWLOCK *)mutex);
}

void qw_shared_mutex_unlock(qw_shared_mutex *mutex, bool alone) {
    (alone ? ReleaseSRWLockExclusive : ReleaseSRWLockShared)((SRWLOCK *)mutex);
}

void qw_condition_wait(qw_condition *condition, qw_mutex *held) {
    (void)SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)held, INFINITE, 0);
}

bool qw_condition_wait_for(qw_condition *condition, qw_mutex *held, double seconds) {
    return SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)held,
                                     whole_ms(seconds), 0);
}

void qw_condition_wake_all(qw_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void qw_once_run(qw_once *once, void (*function)(void)) {
    BOOL is_ours = FALSE;
    if (!InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_ours, NULL) || !is_ours) return;
    function();
    (void)InitOnceComplete((INIT_ONCE *)once, 0, NULL);
}

static unsigned WINAPI enter(void *argument) {
    const qw_thread *thread = argument;
    thread->function(thread->argument);
    return 0;
}

int qw_thread_start(qw_thread *thread, void (*function)(void *), void *argument) {
    thread->function = function;
    thread->argument = argument;
    thread->handle = (HANDLE)_beginthreadex(NULL, QW_STACK_BYTES, enter, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle ? 0 : EAGAIN;
}

void qw_thread_join(qw_thread *thread) {
    (void)WaitForSingleObject(thread->handle, INFINITE);
    (void)CloseHandle(thread->handle);
}

void qw_thread_yield(void) {
    (void)SwitchToThread();
}

/* Sleep() lasts up to 16 ms longer than it is asked to. */
void qw_thread_sleep(double seconds) {
    const LARGE_INTEGER from_now = {.QuadPart = -(LONGLONG)(seconds * TICKS_PER_S)};
    HANDLE timer =
        CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &from_now, 0, NULL, NULL, FALSE))
        (void)WaitForSingleObject(timer, INFINITE);
    else
        Sleep(whole_ms(seconds));
    if (timer) (void)CloseHandle(timer);
}

double qw_seconds(void) {
    LARGE_INTEGER now;
    LARGE_INTEGER per_second;
    (void)QueryPerformanceCounter(&now);
    (void)QueryPerformanceFrequency(&per_second);
    return (double)now.QuadPart / (double)per_second.QuadPart;
}

int64_t qw_process_id(void) {
    return GetCurrentProcessId();
}

/* Windows has no fork. */
bool qw_process_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before;
    (void)in_parent;
    (void)in_child;
    return true;
}
