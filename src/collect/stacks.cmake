# Stacks need libdw. Without it a late thread's call and file are still recorded, and doctor says so.

option(WHYLATE_STACKS "Name the functions of late threads, if libdw is found" ON)
find_library(WHYLATE_LIBRARY_dw dw)
find_path(WHYLATE_DW_INCLUDE elfutils/libdw.h)

if(WHYLATE_STACKS AND WHYLATE_LIBRARY_dw AND WHYLATE_DW_INCLUDE)
    list(APPEND read_libraries dw elf)
    list(FILTER read_sources EXCLUDE REGEX "/collect/evidence/without_libdw.c$")
else()
    message(STATUS "Functions will not be named: libdw is missing or turned off")
    list(FILTER read_sources EXCLUDE REGEX "/collect/evidence/dwarf/[^/]*$")
endif()
