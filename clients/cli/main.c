#include <stdlib.h>

#include "base/program.h"
#include "cli.h"

int main(int argc, char **argv) {
    static job task;
    if (!qw_program_start(&argc, &argv)) fail(EXIT_FAILURE, "Out of memory");
    task = parse_arguments(argc, argv);
    const command *wanted = find_command(task.command ? task.command : setting(&task, "task"));
    console_start(&task);
    wanted->run(&task);
    finish();
}
