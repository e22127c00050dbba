# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 4.4)
project(service LANGUAGES CXX)

find_package(aqs 0.2 REQUIRED)

add_executable(service service.cc)
target_compile_features(service PRIVATE cxx_std_23)
target_link_libraries(service PRIVATE aqs::aqs)
