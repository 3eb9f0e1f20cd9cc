# The peers of the simulator's benchmark. Each is left out if its package is missing.

enable_language(CXX)

find_library(WHYLATE_LIBRARY_systemc systemc)
if(WHYLATE_LIBRARY_systemc)
    whylate_program(systemc_peer bench SOURCES systemc_peer.cpp LINKS systemc)
    target_compile_features(bench-systemc_peer PRIVATE cxx_std_17)
endif()

find_program(WHYLATE_VERILATOR verilator)
if(WHYLATE_VERILATOR)
    set(peer "${PROJECT_BINARY_DIR}/bench/verilator_peer")
    set(sources "${CMAKE_CURRENT_SOURCE_DIR}/two_clocks.v"
                "${PROJECT_SOURCE_DIR}/tests/sim/async_fifo.v"
                "${CMAKE_CURRENT_SOURCE_DIR}/verilator_peer.cpp")
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
    add_custom_command(OUTPUT "${peer}" DEPENDS ${sources} peer.h VERBATIM
                       COMMAND "${WHYLATE_VERILATOR}" --cc --exe --build -O3 --x-assign fast
                               --x-initial fast --noassert --top-module two_clocks
                               -MAKEFLAGS "-s OPT_FAST=-O3 OPT_GLOBAL=-O2" -o "${peer}" ${sources})
    add_custom_target(bench-verilator_peer ALL DEPENDS "${peer}")
endif()
