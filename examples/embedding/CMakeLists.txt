cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX)

find_package(genecurve CONFIG REQUIRED)
add_executable(example main.cpp)
target_link_libraries(example PRIVATE genecurve::core)
