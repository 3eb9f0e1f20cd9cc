# The NR model and its program. They record and read through the public headers only.

file(GLOB sources CONFIGURE_DEPENDS *.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_source_files_properties(kernels_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
    set_source_files_properties(kernels_avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512dq")
else()
    list(FILTER sources EXCLUDE REGEX "kernels_avx[0-9]+\\.c$")
endif()
set_source_files_properties(kernels_scalar.c PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

whylate_library(whylate-nr SOURCES ${sources} USES whylate-read whylate
                LINKS ${WHYLATE_BASE_LIBRARIES} m Threads::Threads)
# Fused multiply-adds round differently, and would make results depend on the processor.
target_compile_options(whylate-nr-objects PRIVATE -ffp-contract=off -fno-math-errno)
whylate_copy_hidden(whylate-nr "/(base|nr_trace)/[^/]*$")

whylate_program(whylate-nr bin SOURCES cli/main.c cli/report.c cli/usage.c LINKS whylate-nr)
target_include_directories(bin-whylate-nr PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_definitions(bin-whylate-nr PRIVATE WHYLATE_VERSION="${PROJECT_VERSION}")
install(DIRECTORY scenarios/ DESTINATION "${CMAKE_INSTALL_DATADIR}/whylate/nr-scenarios")
