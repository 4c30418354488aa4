cmake_minimum_required(VERSION 3.20)
project(partwise VERSION 0.3.0 LANGUAGES CXX)

option(CMAKE_UNITY_BUILD "Compile files together, which halves the time of a whole build" ON)
option(PARTWISE_PYTHON "Build the Python module" OFF)
option(PARTWISE_BENCHMARKS "Build the benchmark binaries" OFF)
option(PARTWISE_CHECKS "Build the program that compares the core's results across builds" OFF)
option(PARTWISE_FUZZER "Build the model file reader's fuzzer, with Clang's libFuzzer" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno)
if(PARTWISE_FUZZER)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # Counting the inner loops' branches would only slow them.
  add_compile_options($<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,OBJECT_LIBRARY>>:-fsanitize=fuzzer-no-link>)
endif()

# Python builds get Eigen from the cmeel-eigen package; others may use the system's.
find_package(Eigen3 3.4 REQUIRED NO_MODULE
             PATH_SUFFIXES cmeel.prefix cmeel.prefix/share/eigen3/cmake)
find_package(OpenMP COMPONENTS CXX)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/src/*.cpp)
list(FILTER sources EXCLUDE REGEX "simd/loops.cpp$|models/model_file.cpp$")
add_library(partwise STATIC ${sources})
add_library(partwise::partwise ALIAS partwise)
target_compile_features(partwise PUBLIC cxx_std_20)
target_include_directories(partwise PRIVATE cpp/src PUBLIC
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>)
set_target_properties(partwise PROPERTIES UNITY_BUILD_BATCH_SIZE 18)
target_link_libraries(partwise PUBLIC Eigen3::Eigen)
target_compile_definitions(partwise PUBLIC EIGEN_DONT_PARALLELIZE)
if(OpenMP_CXX_FOUND)
  target_link_libraries(partwise PRIVATE OpenMP::OpenMP_CXX)
else()
  target_compile_options(partwise PRIVATE -Wno-unknown-pragmas)
endif()

# The inner loops, once for each instruction set. Nothing else gets these flags.
function(add_instruction_set name)
  add_library(loops_${name} OBJECT cpp/src/simd/loops.cpp)
  target_include_directories(loops_${name} PRIVATE cpp/src)
  target_compile_definitions(loops_${name} PRIVATE PARTWISE_ISA=${name})
  # GCC 12 warns of the deliberately undefined vectors in its own intrinsics.
  target_compile_options(loops_${name} PRIVATE -ffp-contract=fast
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized> ${ARGN})
  target_sources(partwise PRIVATE $<TARGET_OBJECTS:loops_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_instruction_set(neon)
else()
  add_instruction_set(baseline)
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
endif()

if(PARTWISE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${bindings})
  set_target_properties(_core PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(_core PRIVATE cpp/src)
  target_link_libraries(_core PRIVATE partwise)
  install(TARGETS _core DESTINATION partwise)
endif()

# Python reads model files itself, so a wheel needs neither the JSON library nor the C++ package.
if(NOT SKBUILD)
  find_package(nlohmann_json 3.9 REQUIRED)
  target_sources(partwise PRIVATE cpp/src/models/model_file.cpp)
  target_link_libraries(partwise PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
  include(CMakePackageConfigHelpers)
  configure_file(cpp/partwiseConfig.cmake.in partwiseConfig.cmake @ONLY)
  write_basic_package_version_file(partwiseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(TARGETS partwise EXPORT partwiseTargets)
  install(DIRECTORY cpp/include/partwise DESTINATION include)
  install(EXPORT partwiseTargets NAMESPACE partwise:: DESTINATION lib/cmake/partwise)
  install(FILES ${PROJECT_BINARY_DIR}/partwiseConfig.cmake
                ${PROJECT_BINARY_DIR}/partwiseConfigVersion.cmake DESTINATION lib/cmake/partwise)
endif()

if(PARTWISE_CHECKS)
  add_executable(core_checks cpp/checks/core_checks.cpp)
  target_link_libraries(core_checks PRIVATE partwise)
endif()

if(PARTWISE_FUZZER)
  add_executable(fuzz_model_file cpp/checks/fuzz_model_file.cpp)
  target_link_libraries(fuzz_model_file PRIVATE partwise -fsanitize=fuzzer)
endif()

if(PARTWISE_BENCHMARKS)
  add_subdirectory(bench)
endif()
