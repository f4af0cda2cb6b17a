# The stand-in for libnccl.so.2, which tests choose with QUICKWOOD_NCCL. It is never installed.

add_library(emulated_nccl MODULE EXCLUDE_FROM_ALL nccl.c)
target_include_directories(emulated_nccl PRIVATE ../../include ../../src)
target_link_libraries(emulated_nccl PRIVATE emulator)
set_target_properties(emulated_nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${QUICKWOOD_EMULATOR_FOLDER})
add_dependencies(test_team emulated_nccl)
add_dependencies(test_team_faults emulated_nccl)
