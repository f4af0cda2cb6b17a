add_executable(quickwood_cli arguments.c bench.c bench_jobs.c commands.c console.c evaluate.c
               inspect.c main.c options.c predict.c rows.c settings.c train.c)
set_target_properties(quickwood_cli PROPERTIES OUTPUT_NAME quickwood)
target_link_libraries(quickwood_cli PRIVATE quickwood quickwood_system quickwood_program)
quickwood_install_client(quickwood_cli)
