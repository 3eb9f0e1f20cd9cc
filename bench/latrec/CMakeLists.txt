whylate_program(slot_cost bench SOURCES slot_cost.c LINKS whylate-latrec)
target_compile_definitions(bench-slot_cost PRIVATE LIBE3_ENABLE_LATREC)
target_include_directories(bench-slot_cost PRIVATE "${PROJECT_SOURCE_DIR}/examples/slot_pipeline")

whylate_program(make_rings bench SOURCES make_rings.c LINKS whylate-latrec)
