# The reader of saved slot traces shares the NR model's records and causes.
file(GLOB nr_trace_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/models/nr/trace/*.c")
list(APPEND read_sources ${nr_trace_sources})
