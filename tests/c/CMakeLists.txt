# Each test_NAME.c is a program, in the folder of the layer that it tests. Any may use support/.

add_library(quickwood_internals STATIC EXCLUDE_FROM_ALL)
target_link_libraries(quickwood_internals PUBLIC quickwood_objects)

file(GLOB helpers CONFIGURE_DEPENDS support/*.c)
file(GLOB programs CONFIGURE_DEPENDS */test_*.c)
add_library(quickwood_check STATIC EXCLUDE_FROM_ALL ${helpers})
target_include_directories(quickwood_check PUBLIC support ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(quickwood_check PUBLIC quickwood_internals)

add_custom_target(c_tests)
foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name} PRIVATE quickwood_check)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    if(name MATCHES "_faults$") # see faults.h
        target_link_options(${name} PRIVATE
            LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free
            LINKER:--wrap=realpath,--wrap=write,--wrap=fsync,--wrap=rename,--wrap=pthread_create)
    endif()
    add_dependencies(c_tests ${name})
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

target_link_options(test_cluster PRIVATE LINKER:--wrap=qw_seconds)
