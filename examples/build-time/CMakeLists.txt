cmake_minimum_required(VERSION 3.19)
project(build_time C)

find_package(mslgen 0.1 REQUIRED)

if(APPLE)
  # Without CoreGraphics, a command-line program may get no default device.
  set(METAL_LIBRARIES "-framework Metal;-framework Foundation;-framework CoreGraphics;objc"
    CACHE STRING "Metal and the Objective-C runtime")
endif()
if(METAL_LIBRARIES)
  add_executable(blend_metal metal.c)
  mslgen_add_kernels(blend_metal SOURCES blend.kern TARGETS metal:mac2) # runs on every Mac
  target_link_libraries(blend_metal PRIVATE ${METAL_LIBRARIES})
endif()

find_library(CUDA_DRIVER NAMES cuda libcuda.so.1)
find_library(NVRTC NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 PATHS /usr/local/cuda/lib64)
if(CUDA_DRIVER AND NVRTC)
  add_executable(blend_cuda cuda.c)
  mslgen_add_kernels(blend_cuda SOURCES blend.kern TARGETS cuda)
  target_link_libraries(blend_cuda PRIVATE ${CUDA_DRIVER} ${NVRTC})
elseif(NOT METAL_LIBRARIES)
  message(FATAL_ERROR "This needs Metal, or the CUDA driver and NVRTC")
endif()
