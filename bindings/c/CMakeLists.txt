# Defines pipeproof::pipeproof, for add_subdirectory or FetchContent. Building it needs Rust and Python.
cmake_minimum_required(VERSION 3.16)
project(pipeproof NONE)

get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(PIPEPROOF_PROFILE release CACHE STRING "Cargo's profile: release or dev")
set(PIPEPROOF_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")

string(REGEX REPLACE "^dev$" debug folder "${PIPEPROOF_PROFILE}")
set(library "${PIPEPROOF_TARGET_DIR}/${folder}/${CMAKE_SHARED_LIBRARY_PREFIX}pipeproof_c${CMAKE_SHARED_LIBRARY_SUFFIX}")

add_custom_target(pipeproof_cargo
  COMMAND "${root}/scripts/cargo" build --locked --workspace --lib
          --profile "${PIPEPROOF_PROFILE}" --target-dir "${PIPEPROOF_TARGET_DIR}"
  WORKING_DIRECTORY "${root}"
  BYPRODUCTS "${library}"
  USES_TERMINAL VERBATIM)

add_library(pipeproof::pipeproof SHARED IMPORTED GLOBAL)
add_dependencies(pipeproof::pipeproof pipeproof_cargo)
set_target_properties(pipeproof::pipeproof PROPERTIES
  IMPORTED_LOCATION "${library}"
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/include")
