# find_package(mslgen) gives mslgen::mslgen (the shared library), mslgen::static, mslgen::command
# and mslgen_add_kernels(). Paths are taken from this file's place, so an install can be moved.

if(CMAKE_VERSION VERSION_LESS 3.19)
  message(FATAL_ERROR "mslgen's package needs CMake 3.19 or later")
endif()

if(NOT TARGET mslgen::command)
  # The real path, for systems where /lib is a link to /usr/lib.
  get_filename_component(_mslgen_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_mslgen_prefix "${_mslgen_prefix}/@WAY_UP@" ABSOLUTE)

  add_executable(mslgen::command IMPORTED)
  set_target_properties(mslgen::command PROPERTIES
    IMPORTED_LOCATION "${_mslgen_prefix}/bin/mslgen")

  add_library(mslgen::mslgen SHARED IMPORTED)
  set_target_properties(mslgen::mslgen PROPERTIES
    IMPORTED_LOCATION "${_mslgen_prefix}/@LIB@/@SHARED@"
    IMPORTED_SONAME "@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "${_mslgen_prefix}/include")
  if(APPLE)
    set_target_properties(mslgen::mslgen PROPERTIES IMPORTED_SONAME "@rpath/@SONAME@")
  endif()

  add_library(mslgen::static STATIC IMPORTED)
  set_target_properties(mslgen::static PROPERTIES
    IMPORTED_LOCATION "${_mslgen_prefix}/@LIB@/libmslgen.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_mslgen_prefix}/include"
    INTERFACE_LINK_LIBRARIES "m;${CMAKE_DL_LIBS};pthread")
  unset(_mslgen_prefix)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/mslgenKernels.cmake")
