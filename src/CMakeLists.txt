# The probe library, which needs libc only, and the reading library.

file(GLOB format_sources CONFIGURE_DEPENDS format/*.c)
file(GLOB record_sources CONFIGURE_DEPENDS record/*.c)
whylate_library(whylate SOURCES ${format_sources} ${record_sources} LINKS Threads::Threads)
if(WHYLATE_PROBES_ONLY)
    return()
endif()

foreach(dependency ${WHYLATE_BASE_LIBRARIES} boost_json)
    find_library(WHYLATE_LIBRARY_${dependency} ${dependency})
    if(NOT WHYLATE_LIBRARY_${dependency})
        message(FATAL_ERROR "lib${dependency} is missing. Run `make setup`, or configure with "
                            "-DWHYLATE_PROBES_ONLY=ON to build the probe library alone.")
    endif()
endforeach()
set(read_libraries ${WHYLATE_BASE_LIBRARIES} boost_json stdc++ m Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB_RECURSE read_sources CONFIGURE_DEPENDS base/*.c collect/*.c nr_trace/*.c stream/*.c
     import/*.c import/*.cpp journey/*.c cause/*.c analysis/*.c present/*.c export/*.c live/*.c)
list(FILTER read_sources EXCLUDE REGEX "/present/draw/[^/]*$")
whylate_registry(format "*_format.c" stream/source.h format_registry)
list(APPEND read_sources ${format_sources} ${format_registry})
# A part with an optional dependency or a registry of its own changes the two lists above.
file(GLOB parts CONFIGURE_DEPENDS collect/*.cmake import/*.cmake export/*.cmake)
foreach(part IN LISTS parts)
    include("${part}")
endforeach()
whylate_library(whylate-read SOURCES ${read_sources} LINKS ${read_libraries})

# Packing neighbouring fields into vectors makes the explainer wait for its own latest stores.
target_compile_options(whylate-read-objects PRIVATE -fno-tree-slp-vectorize)

# Programs are linked as C, which leaves out what the sanitizer needs for these two checks.
if(WHYLATE_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set_source_files_properties(import/json_parser.cpp PROPERTIES
                                COMPILE_OPTIONS -fno-sanitize=function,vptr)
endif()
