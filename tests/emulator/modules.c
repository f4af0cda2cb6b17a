/* Images and launches. An image is checked as the driver would check it, and then stands for the
 * emulator's own build of its family. */
#include <stdlib.h>
#include <string.h>

#include "emulator/emulator.h"

enum { DEFAULT_SHARED_BYTES = 48 << 10, MAX_ARGS_BYTES = 4096, MAX_GRID_Y = 65535 };
#define ELF_MAGIC "\177ELF"
#define PLACEHOLDER "emulated "

struct qw_cu_module {
    qw_cu_module *next; /* only so that none is lost */
    qw_cu_context *device;
    const char *image;
    size_t size_bytes;
    qw_cu_function *functions;
};

struct qw_cu_function {
    qw_cu_function *next;
    const emulated_kernel *kernel;
    qw_cu_context *device;
    size_t allowed_shared_bytes; /* dynamic */
    bool takes_turns;            /* its image has the instruction that waits for earlier kernels */
};

static emulated_kernel *kernels;
static qw_cu_module *modules;

void emulator_add_kernel(emulated_kernel *kernel) {
    kernel->next = kernels;
    kernels = kernel;
}

EXPORTED const char *emulator_kernel_name(int index) {
    const emulated_kernel *kernel = kernels;
    for (; kernel && index > 0; index--) kernel = kernel->next;
    return kernel ? kernel->name : NULL;
}

static qw_cu_result check_machine_code(const char *image, size_t *size_bytes) {
    struct {
        uint8_t magic[8];
        uint8_t abi_version;
        uint8_t unused[31];
        uint64_t sections_at;
        uint32_t flags;
    } header;
    memcpy(&header, image, sizeof header);
    /* The newer of the two layouts keeps the architecture in the second byte. */
    const int64_t arch = header.flags >> (header.abi_version >= 8 ? 8 : 0) & 0xFF;
    *size_bytes = header.sections_at;
    if (emulated.load_error) return (qw_cu_result)emulated.load_error;
    if (emulated.driver < 12000) return QW_CU_INVALID_IMAGE;
    if (arch / 10 != emulated.arch / 10 || arch > emulated.arch) return QW_CU_NO_BINARY;
    emulator_current()->machine_code_loads++;
    return QW_CU_OK;
}

/* PTX 7.x came with CUDA 11.x, 8.x with 12.x and so on. */
static qw_cu_result check_ptx(const char *image) {
    const char *version = strstr(image, ".version ");
    const char *target = strstr(image, ".target sm_");
    if (!version || !target) return QW_CU_INVALID_IMAGE;
    char *dot = NULL;
    const long major = strtol(version + strlen(".version "), &dot, 10);
    if (1000 * (major + 4) + 10 * strtol(dot + 1, NULL, 10) > emulated.driver)
        return QW_CU_PTX_TOO_NEW;
    if (strtol(target + strlen(".target sm_"), NULL, 10) > emulated.arch) return QW_CU_NO_BINARY;
    emulator_current()->ptx_loads++;
    return QW_CU_OK;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

qw_cu_result cuModuleLoadData(qw_cu_module **module, const void *image) {
    ENTER(NEEDS_CONTEXT);
    qw_cu_module loaded = {modules, emulator_current(), image, strlen(image), NULL};
    qw_cu_result result = QW_CU_OK;
    if (starts_with(image, ELF_MAGIC))
        result = check_machine_code(image, &loaded.size_bytes);
    else if (!starts_with(image, PLACEHOLDER))
        result = check_ptx(image);
    if (result != QW_CU_OK) return result;
    *module = malloc(sizeof **module);
    if (!*module) return QW_CU_OUT_OF_MEMORY;
    **module = loaded;
    modules = *module;
    return QW_CU_OK;
}

static bool has_kernel(const qw_cu_module *module, const emulated_kernel *kernel) {
    if (starts_with(module->image, PLACEHOLDER)) {
        const char *family = module->image + strlen(PLACEHOLDER);
        const size_t n_letters = strlen(family);
        const char *file = strrchr(kernel->source, '.') - n_letters;
        for (size_t i = 0; i < n_letters; i++) /* "steps_loss" is in steps/loss.cu */
            if (family[i] != (file[i] == '/' ? '_' : file[i])) return false;
        return file[-1] == '/';
    }
    const size_t length = strlen(kernel->name);
    for (size_t at = 0; at + length <= module->size_bytes; at++)
        if (module->image[at] == *kernel->name && !memcmp(module->image + at, kernel->name, length))
            return true;
    return false;
}

qw_cu_result cuModuleGetFunction(qw_cu_function **function, qw_cu_module *module,
                                 const char *name) {
    ENTER(NEEDS_CONTEXT);
    for (*function = module->functions; *function; *function = (*function)->next)
        if (strcmp((*function)->kernel->name, name) == 0) return QW_CU_OK;
    const emulated_kernel *kernel = kernels;
    while (kernel && (strcmp(kernel->name, name) != 0 || !has_kernel(module, kernel)))
        kernel = kernel->next;
    if (!kernel)
        return emulator_refuse(QW_CU_NOT_FOUND, "%s is not in its family, or needs `make emulator`",
                               name);
    *function = malloc(sizeof **function);
    if (!*function) return QW_CU_OUT_OF_MEMORY;
    **function = (qw_cu_function){module->functions, kernel, module->device, DEFAULT_SHARED_BYTES,
                                  starts_with(module->image, ELF_MAGIC) && emulated.arch >= 90};
    module->functions = *function;
    return QW_CU_OK;
}

/* Static shared memory shows only as a kernel runs, and is checked then. */
qw_cu_result cuFuncGetAttribute(int *value, int attribute, qw_cu_function *function) {
    ENTER(NEEDS_CONTEXT);
    *value = 0;
    return function && attribute == QW_CU_FUNCTION_STATIC_SHARED ? QW_CU_OK : QW_CU_INVALID_VALUE;
}

qw_cu_result cuFuncSetAttribute(qw_cu_function *function, int attribute, int value) {
    ENTER(NEEDS_CONTEXT);
    if (attribute != QW_CU_FUNCTION_MAX_DYNAMIC_SHARED || (size_t)value > emulator_shared_bytes())
        return QW_CU_INVALID_VALUE;
    function->allowed_shared_bytes = (size_t)value;
    return QW_CU_OK;
}

qw_cu_result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *n_blocks, qw_cu_function *function,
                                                         int n_threads, size_t shared_bytes) {
    ENTER(NEEDS_CONTEXT);
    if (!function || n_threads <= 0) return QW_CU_INVALID_VALUE;
    *n_blocks = EMULATED_MAX_THREADS / n_threads;
    if (shared_bytes * (size_t)*n_blocks > emulator_shared_bytes())
        *n_blocks = (int)(emulator_shared_bytes() / shared_bytes);
    return QW_CU_OK;
}

static const char *flaw_of(const emulated_launch *launch, const qw_cu_function *function,
                           size_t args_bytes) {
    if (launch->device != function->device->number) return "it was loaded on another device";
    if (launch->grid.x < 1 || launch->grid.y < 1 || launch->grid.y > MAX_GRID_Y)
        return "the grid is empty or too tall";
    if (launch->n_threads < 1 || launch->n_threads % 32) return "a block is not whole warps";
    if (launch->n_threads > launch->kernel->max_threads || launch->n_threads > EMULATED_MAX_THREADS)
        return "a block has more threads than the kernel's bound";
    if (launch->shared_bytes > function->allowed_shared_bytes)
        return "it has not been allowed so much shared memory";
    if (args_bytes != launch->kernel->args_bytes || args_bytes > MAX_ARGS_BYTES)
        return "the argument has the wrong size, or the emulator is older than the library";
    if (launch->is_cooperative && (!emulated.cooperates || launch->grid.x > emulated.sms ||
                                   launch->grid.x * launch->n_threads > EMULATED_MAX_TOGETHER))
        return "the blocks cannot all be resident";
    return NULL;
}

static qw_cu_result queue_launch(const emulated_launch *launch, const qw_cu_function *function,
                                 size_t args_bytes, qw_cu_stream *stream) {
    const char *flaw = flaw_of(launch, function, args_bytes);
    if (flaw) return emulator_refuse(QW_CU_INVALID_VALUE, "%s: %s", launch->kernel->name, flaw);
    emulator_current()->launches++;
    emulator_current()->cooperative_launches += launch->is_cooperative;
    return emulator_queue_launch(stream, launch);
}

qw_cu_result cuLaunchKernel(qw_cu_function *function, unsigned grid_x, unsigned grid_y,
                            unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_bytes, qw_cu_stream *stream, void **arguments,
                            void **extra) {
    ENTER(NEEDS_CONTEXT);
    if (grid_z != 1 || block_y != 1 || block_z != 1 || arguments || !extra ||
        extra[0] != QW_CU_LAUNCH_BUFFER || extra[2] != QW_CU_LAUNCH_BUFFER_SIZE || extra[4])
        return emulator_refuse(QW_CU_INVALID_VALUE, "only Quickwood's form of launch is emulated");
    const emulated_launch launch = {.kernel = function->kernel,
                                    .grid = {grid_x, grid_y, 1},
                                    .n_threads = block_x,
                                    .shared_bytes = shared_bytes,
                                    .device = emulator_current()->number,
                                    .args = extra[1]};
    return queue_launch(&launch, function, *(const size_t *)extra[3], stream);
}

qw_cu_result cuLaunchCooperativeKernel(qw_cu_function *function, unsigned grid_x, unsigned grid_y,
                                       unsigned grid_z, unsigned block_x, unsigned block_y,
                                       unsigned block_z, unsigned shared_bytes,
                                       qw_cu_stream *stream, void **arguments) {
    ENTER(NEEDS_CONTEXT);
    if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || !arguments)
        return emulator_refuse(QW_CU_INVALID_VALUE, "only Quickwood's form of launch is emulated");
    const emulated_launch launch = {.kernel = function->kernel,
                                    .grid = {grid_x, 1, 1},
                                    .n_threads = block_x,
                                    .shared_bytes = shared_bytes,
                                    .device = emulator_current()->number,
                                    .args = arguments[0],
                                    .is_cooperative = true};
    return queue_launch(&launch, function, function->kernel->args_bytes, stream);
}

qw_cu_result cuLaunchKernelEx(const qw_cu_launch *launch, qw_cu_function *function,
                              void **arguments, void **extra) {
    if (launch->n_attributes != 1 || launch->attributes->kind != QW_CU_LAUNCH_STARTS_EARLY ||
        !function->takes_turns)
        return emulator_refuse(QW_CU_INVALID_VALUE, "%s would overtake the kernel before it",
                               function->kernel->name);
    return cuLaunchKernel(function, launch->grid[0], launch->grid[1], launch->grid[2],
                          launch->block[0], launch->block[1], launch->block[2],
                          launch->shared_bytes, launch->stream, arguments, extra);
}
