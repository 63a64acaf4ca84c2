cmake_minimum_required(VERSION 3.19)
project(jit C)

find_package(mslgen 0.1 REQUIRED)
add_executable(jit main.c)
target_link_libraries(jit PRIVATE mslgen::mslgen)
