# The stamp beside its peers. A peer is left out if its package is missing.

whylate_program(paced bench SOURCES paced.c LINKS whylate-shared)
whylate_program(first_stamps bench SOURCES first_stamps.c LINKS whylate-shared Threads::Threads)
whylate_program(stamps bench SOURCES stamps.c LINKS whylate-shared)
target_include_directories(bench-stamps PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")

find_library(WHYLATE_LIBRARY_lttng_ust lttng-ust)
if(WHYLATE_LIBRARY_lttng_ust)
    target_sources(bench-stamps PRIVATE lttng_probes.c)
    target_compile_definitions(bench-stamps PRIVATE WITH_LTTNG)
    target_link_libraries(bench-stamps PRIVATE lttng-ust lttng-ust-common ${CMAKE_DL_LIBS})
endif()

find_program(WHYLATE_BARECTF barectf)
if(WHYLATE_BARECTF)
    # At configure time, so that the linter finds the header too.
    set(generated "${PROJECT_BINARY_DIR}/barectf")
    file(MAKE_DIRECTORY "${generated}")
    execute_process(COMMAND "${WHYLATE_BARECTF}" generate "${CMAKE_CURRENT_SOURCE_DIR}/barectf.yaml"
                    WORKING_DIRECTORY "${generated}" COMMAND_ERROR_IS_FATAL ANY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS barectf.yaml)
    set_source_files_properties("${generated}/barectf.c" PROPERTIES COMPILE_OPTIONS -w)
    target_sources(bench-stamps PRIVATE "${generated}/barectf.c")
    target_include_directories(bench-stamps SYSTEM PRIVATE "${generated}")
    target_compile_definitions(bench-stamps PRIVATE WITH_BARECTF)
endif()
