# The Debian package: `cmake --build build --target package`.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The whylate project" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
    "It records real-time pipelines and simulators, and reads the traces of other
tools. This package has the commands, the libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# PNG and PDF figures load cairo when they are first drawn.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcairo2, fonts-liberation")
# For linking the static libraries.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libzstd-dev, zlib1g-dev, liblzma-dev, libbz2-dev, libicu-dev, libyaml-dev, libarchive-dev, \
libboost-json-dev (>= 1.75) | libboost-json1.81-dev, libisal-dev, libbabeltrace2-dev, libdw-dev, \
libzydis-dev")
install(FILES LICENSE RENAME copyright TYPE DOC)
include(CPack)
