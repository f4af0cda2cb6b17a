#include <stdlib.h>
#include <string.h>

#include "base/program.h"
#include "cli.h"

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(job *task);
    } tasks[] = {
        {"train", run_train},           {"predict", run_predict},         {"refit", run_refit},
        {"convert_model", run_convert}, {"save_binary", run_save_binary}, {"info", run_info},
        {"params", run_params},
    };
    static job task;
    if (!qw_program_start(&argc, &argv)) fail(EXIT_FAILURE, "Out of memory");
    task = parse_arguments(argc, argv);
    const char *name = task.command ? task.command : setting(&task, "task");
    console_start(&task);
    for (size_t i = 0; i < sizeof tasks / sizeof *tasks; i++) {
        if (strcmp(name, tasks[i].name) == 0) tasks[i].run(&task);
    }
    finish();
}
