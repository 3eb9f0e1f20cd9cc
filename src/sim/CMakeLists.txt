# The simulator. It records through the probe library, and collects through the reading library.

file(GLOB sim_sources CONFIGURE_DEPENDS *.c)
whylate_library(whylate-sim SOURCES ${sim_sources}
                USES whylate-read whylate LINKS zstd z yaml yajl m Threads::Threads)

# The shared reading library hides the helpers of src/base, so the shared simulator has its own.
set(helpers "$<FILTER:$<TARGET_OBJECTS:whylate-read-objects>,INCLUDE,/base/[^/]+$>")
target_sources(whylate-sim-shared PRIVATE "$<FILTER:${helpers},EXCLUDE,/histogram[^/]+$>")
