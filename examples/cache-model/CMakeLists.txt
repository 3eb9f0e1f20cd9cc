whylate_program(cache examples SOURCES cache.c LINKS whylate whylate-read)

# A plug-in links nothing: the program that loads it has whylate's functions.
add_library(examples-busiest_set MODULE busiest_set.c)
target_include_directories(examples-busiest_set PRIVATE "${PROJECT_SOURCE_DIR}/include")
set_target_properties(examples-busiest_set PROPERTIES PREFIX "" OUTPUT_NAME busiest_set
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
