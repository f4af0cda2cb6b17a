/* Starting up, devices and contexts, and the tests' controls. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/switches.h"
#include "base/thread.h"
#include "emulator/emulator.h"

enum { MAX_NESTED_CONTEXTS = 16 };

emulated_settings emulated = {
#define SETTING(name, initial) .name = (initial),
#include "emulator/settings.def"
#undef SETTING
};
qw_cu_context emulated_devices[EMULATED_MAX_GPUS];

typedef struct named_number {
    const char *name;
    size_t offset;
} named_number;

static const named_number settings[] = {
#define SETTING(name, initial) {#name, offsetof(emulated_settings, name)},
#include "emulator/settings.def"
#undef SETTING
    {NULL, 0}};
#define COUNTER(name) {#name, offsetof(qw_cu_context, name)},
static const named_number counters[] = {EMULATED_COUNTERS(COUNTER){NULL, 0}};
#undef COUNTER

static qw_mutex lock = QW_MUTEX_INIT;
static int n_devices; /* 0 until cuInit has succeeded */
static uint64_t n_contexts_made;
static bool is_forked;
static _Thread_local qw_cu_context *contexts[MAX_NESTED_CONTEXTS];
static _Thread_local int n_contexts;

/* ---- Controls ------------------------------------------------------------------------------- */

static int64_t *find(const named_number *table, void *object, const char *name) {
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0) return (int64_t *)((char *)object + table->offset);
    return NULL;
}

EXPORTED int emulator_set(const char *name, int64_t value) {
    qw_mutex_lock(&lock);
    int64_t *number = find(settings, &emulated, name);
    if (number) *number = value;
    for (int i = 0; i < EMULATED_MAX_GPUS && find(counters, emulated_devices, name); i++)
        *(number = find(counters, &emulated_devices[i], name)) = value;
    qw_mutex_unlock(&lock);
    return number != NULL;
}

EXPORTED int64_t emulator_get(const char *name, int device) {
    qw_mutex_lock(&lock);
    const int64_t *setting = find(settings, &emulated, name);
    const bool is_counter = find(counters, emulated_devices, name);
    int64_t value = setting ? *setting : is_counter - 1;
    for (int i = 0; i < EMULATED_MAX_GPUS && is_counter; i++)
        if (device < 0 || device == i) value += *find(counters, &emulated_devices[i], name);
    qw_mutex_unlock(&lock);
    return value;
}

static void note_fork(void) {
    is_forked = n_devices > 0;
    lock = (qw_mutex)QW_MUTEX_INIT;
}

__attribute__((constructor)) static void load(void) {
    for (const named_number *setting = settings; setting->name; setting++) {
        char variable[64];
        (void)snprintf(variable, sizeof variable, "EMULATED_%s", setting->name);
        for (char *letter = variable; *letter; letter++) *letter = (char)toupper(*letter);
        int64_t *number = find(settings, &emulated, setting->name);
        *number = qw_switch(variable, *number);
    }
    for (int i = 0; i < EMULATED_MAX_GPUS; i++) emulated_devices[i].number = i;
    (void)qw_process_on_fork(NULL, NULL, note_fork);
}

/* ---- Entering ------------------------------------------------------------------------------- */

qw_cu_context *emulator_current(void) {
    return n_contexts ? contexts[n_contexts - 1] : NULL;
}

qw_cu_result emulator_enter(emulated_need need) {
    qw_mutex_lock(&lock);
    if (is_forked) return QW_CU_NOT_INITIALIZED;
    if (need == NEEDS_NOTHING) return QW_CU_OK;
    if (n_devices == 0) return QW_CU_NOT_INITIALIZED;
    if (need == NEEDS_INIT) return emulator_inject();
    if (!emulator_current()) return emulator_refuse(QW_CU_INVALID_CONTEXT, "no context is current");
    if (!emulator_current()->contexts)
        return emulator_refuse(QW_CU_CONTEXT_DESTROYED, "the context was reset");
    if (need == NEEDS_TO_RELEASE) return QW_CU_OK;
    if (emulator_current()->faults) return QW_CU_ILLEGAL_ADDRESS;
    return emulator_inject();
}

qw_cu_result emulator_inject(void) {
    return emulated.fail_call > 0 && --emulated.fail_call == 0 ? QW_CU_UNKNOWN : QW_CU_OK;
}

void emulator_leave(const qw_cu_result *entered) {
    (void)entered;
    emulator_close_memory();
    qw_mutex_unlock(&lock);
}

qw_cu_result emulator_refuse(qw_cu_result result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("GPU emulator: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    return result;
}

/* ---- Start-up and errors -------------------------------------------------------------------- */

/* As in the driver, the list ends at its first entry that names no device. */
static int count_visible(int n_present) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list) return n_present;
    for (int count = 0;; count++) {
        char *end = NULL;
        const long number = strtol(list, &end, 10);
        if (end == list || number < 0 || number >= n_present || count == n_present) return count;
        list = end + (*end == ',');
    }
}

qw_cu_result cuInit(unsigned flags) {
    ENTER(NEEDS_NOTHING);
    if (flags || emulated.gpus > EMULATED_MAX_GPUS) return QW_CU_INVALID_VALUE;
    if (emulated.init_error) return (qw_cu_result)emulated.init_error;
    if (n_devices == 0) n_devices = count_visible((int)emulated.gpus);
    return n_devices > 0 ? QW_CU_OK : QW_CU_NO_DEVICE;
}

qw_cu_result cuDriverGetVersion(int *version) {
    *version = (int)emulated.driver;
    return QW_CU_OK;
}

qw_cu_result cuGetErrorName(qw_cu_result result, const char **name) {
    (void)result;
    *name = "EMULATED";
    return QW_CU_OK;
}

qw_cu_result cuGetErrorString(qw_cu_result result, const char **text) {
    switch (result) {
    case QW_CU_OUT_OF_MEMORY: *text = "out of memory"; break;
    case QW_CU_ILLEGAL_ADDRESS: *text = "a kernel's fault (see the standard error)"; break;
    case QW_CU_UNKNOWN: *text = "an injected failure"; break;
    default: *text = "a refusal"; break;
    }
    return QW_CU_OK;
}

/* ---- Devices -------------------------------------------------------------------------------- */

#define ENTER_DEVICE(device) \
    ENTER(NEEDS_INIT);       \
    if ((device) < 0 || (device) >= n_devices) return QW_CU_INVALID_DEVICE

size_t emulator_shared_bytes(void) {
    static const struct {
        int first_arch;
        size_t kb;
    } cards[] = {{120, 99}, {90, 227}, {86, 99}, {80, 163}, {75, 64}, {70, 96}};
    for (size_t i = 0; i < QW_COUNT_OF(cards); i++)
        if (emulated.arch >= cards[i].first_arch) return cards[i].kb << 10;
    return 48 << 10;
}

qw_cu_result cuDeviceGetCount(int *count) {
    ENTER(NEEDS_INIT);
    *count = n_devices;
    return QW_CU_OK;
}

qw_cu_result cuDeviceGet(int *device, int ordinal) {
    ENTER_DEVICE(ordinal);
    *device = ordinal;
    return QW_CU_OK;
}

qw_cu_result cuDeviceGetName(char *name, int size_bytes, int device) {
    ENTER_DEVICE(device);
    (void)snprintf(name, (size_t)size_bytes, "Emulated GPU");
    return QW_CU_OK;
}

qw_cu_result cuDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER_DEVICE(device);
    switch (attribute) {
    case QW_CU_DEVICE_N_SMS: *value = (int)emulated.sms; break;
    case QW_CU_DEVICE_COOPERATES: *value = (int)emulated.cooperates; break;
    case QW_CU_DEVICE_HAS_WATCHDOG: *value = (int)emulated.watchdog; break;
    case QW_CU_DEVICE_INTEGRATED: *value = (int)emulated.integrated; break;
    case QW_CU_DEVICE_L2_BYTES: *value = 1 << 20; break;
    case QW_CU_DEVICE_THREADS_PER_SM: *value = EMULATED_MAX_THREADS; break;
    case QW_CU_DEVICE_MAJOR: *value = (int)emulated.arch / 10; break;
    case QW_CU_DEVICE_MINOR: *value = (int)emulated.arch % 10; break;
    case QW_CU_DEVICE_SHARED_PER_BLOCK: *value = (int)emulator_shared_bytes(); break;
    case QW_CU_DEVICE_SHARED_PER_SM:
        *value = (int)emulator_shared_bytes() + (emulated.arch >= 80 ? 1024 : 0);
        break;
    default: return emulator_refuse(QW_CU_INVALID_VALUE, "no device attribute %d", attribute);
    }
    return QW_CU_OK;
}

qw_cu_result cuDeviceTotalMem_v2(size_t *size_bytes, int device) {
    ENTER_DEVICE(device);
    *size_bytes = (size_t)emulated.memory_mb << 20;
    return QW_CU_OK;
}

qw_cu_result cuDeviceCanAccessPeer(int *can, int device, int peer) {
    ENTER_DEVICE(device);
    *can = emulated.peers && peer != device && peer >= 0 && peer < n_devices;
    return QW_CU_OK;
}

/* ---- Contexts ------------------------------------------------------------------------------- */

qw_cu_result cuDevicePrimaryCtxRetain(qw_cu_context **context, int device) {
    ENTER_DEVICE(device);
    *context = &emulated_devices[device];
    if (!(*context)->contexts) (*context)->id = ++n_contexts_made;
    (*context)->contexts = 1;
    return QW_CU_OK;
}

/* The library never calls this; other libraries do. */
EXPORTED qw_cu_result cuDevicePrimaryCtxReset_v2(int device);
qw_cu_result cuDevicePrimaryCtxReset_v2(int device) {
    ENTER_DEVICE(device);
    qw_cu_context *context = &emulated_devices[device];
    qw_thread_sleep(5e-3); /* a card takes longer still */
    emulator_destroy_streams(context);
    emulator_release_all(context);
    context->contexts = context->faults = 0;
    context->peers = 0;
    for (int i = 0; i < n_devices; i++) emulated_devices[i].peers &= ~(1U << device);
    return QW_CU_OK;
}

/* The library asks these two before it frees anything, so no failure is injected. */
qw_cu_result cuCtxGetId(qw_cu_context *context, unsigned long long *id) {
    ENTER(NEEDS_NOTHING);
    if (!context) return QW_CU_INVALID_CONTEXT;
    *id = context->id;
    return context->contexts ? QW_CU_OK : QW_CU_CONTEXT_DESTROYED;
}

qw_cu_result cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
    ENTER(NEEDS_NOTHING);
    if (n_devices == 0) return QW_CU_NOT_INITIALIZED;
    if (device < 0 || device >= n_devices) return QW_CU_INVALID_DEVICE;
    *flags = 0;
    *is_active = emulated_devices[device].contexts > 0;
    return QW_CU_OK;
}

qw_cu_result cuCtxGetCurrent(qw_cu_context **context) {
    *context = emulator_current();
    return QW_CU_OK;
}

qw_cu_result cuCtxPushCurrent_v2(qw_cu_context *context) {
    if (!context || n_contexts == MAX_NESTED_CONTEXTS)
        return emulator_refuse(QW_CU_INVALID_VALUE, "pushing no context, or too many");
    contexts[n_contexts++] = context;
    return QW_CU_OK;
}

qw_cu_result cuCtxPopCurrent_v2(qw_cu_context **context) {
    if (n_contexts == 0) return emulator_refuse(QW_CU_INVALID_CONTEXT, "no context to pop");
    n_contexts--;
    if (context) *context = contexts[n_contexts];
    return QW_CU_OK;
}

qw_cu_result cuCtxEnablePeerAccess(qw_cu_context *peer, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    qw_cu_context *own = emulator_current();
    if (flags || !peer || peer == own) return QW_CU_INVALID_VALUE;
    if (!emulated.peers) return QW_CU_NO_PEER_ACCESS;
    if (own->peers >> peer->number & 1) return QW_CU_PEER_ALREADY_ENABLED;
    own->peers |= 1U << peer->number;
    return QW_CU_OK;
}

qw_cu_result cuCtxDisablePeerAccess(qw_cu_context *peer) {
    ENTER(NEEDS_CONTEXT);
    qw_cu_context *own = emulator_current();
    if (!peer || !(own->peers >> peer->number & 1)) return QW_CU_PEER_NOT_ENABLED;
    own->peers &= ~(1U << peer->number);
    return QW_CU_OK;
}
