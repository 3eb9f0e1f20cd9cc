# A RAN controller and two dApps over ZeroMQ, written against <libe3/latrec.h>.

find_library(WHYLATE_LIBRARY_zmq zmq)
find_path(WHYLATE_INCLUDE_zmq zmq.h)
if(NOT WHYLATE_LIBRARY_zmq OR NOT WHYLATE_INCLUDE_zmq)
    message(STATUS "libzmq is missing, so examples/slot_pipeline is not built")
    return()
endif()

set(sources controller.c dapp.c endpoint.c grid.c main.c queue.c)
whylate_program(slot_pipeline examples SOURCES ${sources}
                LINKS whylate-latrec ${WHYLATE_LIBRARY_zmq})
target_compile_definitions(examples-slot_pipeline PRIVATE LIBE3_ENABLE_LATREC)
target_include_directories(examples-slot_pipeline SYSTEM PRIVATE ${WHYLATE_INCLUDE_zmq})

# The same without its stamps, for the benchmark's other two arms.
if(WHYLATE_BENCH)
    whylate_program(slot_pipeline_untraced bench SOURCES ${sources}
                    LINKS whylate-latrec ${WHYLATE_LIBRARY_zmq})
    target_include_directories(bench-slot_pipeline_untraced SYSTEM PRIVATE ${WHYLATE_INCLUDE_zmq})
endif()
