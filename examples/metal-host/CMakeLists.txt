cmake_minimum_required(VERSION 3.19)
project(metal_host C)

# Without CoreGraphics, a command-line program may get no default device.
set(METAL_LIBRARIES "-framework Metal;-framework Foundation;-framework CoreGraphics;objc"
  CACHE STRING "Metal and the Objective-C runtime")

find_package(mslgen 0.1 REQUIRED)
add_executable(metal_host main.c)
target_link_libraries(metal_host PRIVATE mslgen::mslgen ${METAL_LIBRARIES})
