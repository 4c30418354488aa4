cmake_minimum_required(VERSION 3.20)
project(detect LANGUAGES CXX)

find_package(partwise REQUIRED)
add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE partwise::partwise)
