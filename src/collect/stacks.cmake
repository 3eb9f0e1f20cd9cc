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

# `record --function` also needs Zydis 4, to find the instructions at which a function ends.
find_library(WHYLATE_LIBRARY_Zydis Zydis)
find_path(WHYLATE_ZYDIS_INCLUDE Zydis/Disassembler.h)

if(dw IN_LIST read_libraries AND WHYLATE_LIBRARY_Zydis AND WHYLATE_ZYDIS_INCLUDE
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND read_libraries Zydis)
    list(FILTER read_sources EXCLUDE REGEX "/collect/attach/without_code.c$")
else()
    message(STATUS "Calls cannot be recorded: that needs x86-64, libdw and Zydis")
    list(FILTER read_sources EXCLUDE REGEX "/collect/attach/code/[^/]*$")
endif()
