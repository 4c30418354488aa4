# One Google Benchmark binary for each kernel, and the C++ peers as a library for the scripts.
find_package(benchmark REQUIRED)

foreach(name features correlation distance_transform suppression structure_kernel pyramid_match detector)
  add_executable(bench_${name} cpp/${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE partwise benchmark::benchmark_main)
endforeach()

add_library(calls MODULE cpp/calls.cpp)
target_link_libraries(calls PRIVATE partwise)

find_package(OpenCV QUIET COMPONENTS core dpm)
find_path(DLIB_INCLUDE_DIR dlib/image_transforms/fhog.h)
find_library(DLIB_LIBRARY dlib)
if(OpenCV_FOUND AND DLIB_INCLUDE_DIR AND DLIB_LIBRARY)
  add_library(peers MODULE cpp/peers.cpp)
  target_include_directories(peers SYSTEM PRIVATE ${DLIB_INCLUDE_DIR})
  target_link_libraries(peers PRIVATE ${OpenCV_LIBS} ${DLIB_LIBRARY})
  set_target_properties(peers PROPERTIES CXX_VISIBILITY_PRESET default CXX_STANDARD 17)
  # dlib's HOG is a template, so it gets every instruction that this processor has.
  target_compile_options(peers PRIVATE -march=native)
else()
  message(STATUS "Without dlib and OpenCV's dpm module, the peers' library is not built")
endif()
