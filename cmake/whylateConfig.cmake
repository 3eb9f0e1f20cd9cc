# find_package(whylate) gives whylate::NAME (static) and whylate::NAME-shared for each library.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/whylateTargets.cmake")
