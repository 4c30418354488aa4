# All that differs between compilers.

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR
          "Microsoft's own compiler lacks the vector types that Partwise needs. In the Visual Studio "
          "Installer, add \"C++ Clang tools for Windows\". Then run "
          "\"pip install . -C cmake.args=-TClangCL\", or give CMake \"-T ClangCL\" in a new build folder.")
endif()

if(MSVC) # That is, clang-cl.
  set(gcc_flag_prefix /clang:)
  add_compile_options(/W4 -Wno-missing-field-initializers)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS NOMINMAX)
  # Its OpenMP library would have to be shipped, and clashes with those of other packages.
  set(CMAKE_DISABLE_FIND_PACKAGE_OpenMP ON)
else()
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
endif()
add_compile_options(${gcc_flag_prefix}-fno-math-errno)

set(inner_loop_flags -ffp-contract=fast)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 warns of the deliberately undefined vectors in its own intrinsics.
  list(APPEND inner_loop_flags -Wno-uninitialized -Wno-maybe-uninitialized)
  if(MINGW)
    # GCC does not align AVX values on Windows' stack (its bug 54412).
    list(APPEND inner_loop_flags -Wa,-muse-unaligned-vector-move)
  endif()
endif()

if(MINGW)
  # Python does not look for MinGW's libraries. The bindings have too many sections for a plain object.
  add_link_options(-static)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  add_compile_options(-Wa,-mbig-obj)
endif()
