cmake_minimum_required(VERSION 3.16)
project(pipeproof_example C CXX)

add_subdirectory(.. pipeproof)

add_executable(check check.cpp)
target_compile_features(check PRIVATE cxx_std_17)
target_link_libraries(check PRIVATE pipeproof::pipeproof)

find_package(Threads REQUIRED)
add_executable(boundary ../tests/boundary.c)
target_link_libraries(boundary PRIVATE pipeproof::pipeproof Threads::Threads)

enable_testing()
set(pairs "${CMAKE_CURRENT_LIST_DIR}/../../../examples/llvm")
add_test(NAME proves COMMAND check "${pairs}/sdot.before.mir" "${pairs}/sdot.after.mir")
add_test(NAME refutes COMMAND check "${pairs}/delay_line.before.mir" "${pairs}/delay_line.after.mir")
set_tests_properties(refutes PROPERTIES PASS_REGULAR_EXPRESSION "\"verdict\":\"refuted\"")
add_test(NAME boundary COMMAND boundary)
