find_package(pybind11 CONFIG REQUIRED)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

function(add_module name)
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  target_link_libraries(${name} PRIVATE genecurve_checked)
  install(TARGETS ${name} DESTINATION genecurve/_native)
endfunction()

add_module(_cpu cpu.cpp)
add_module(_text text.cpp)

set(flags_avx2 -mavx2 -mfma)
# GCC's own AVX-512 headers trip its uninitialised-value warnings.
set(flags_avx512 -mavx512f -mavx512dq -mfma
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)

# clang-cl does not link the runtime that asks the processor for its instruction sets.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64"
   AND NOT MSVC)
  target_compile_definitions(_cpu PRIVATE GENECURVE_X86_VARIANTS)
  set(variants ${GENECURVE_VARIANTS})
else()
  set(variants baseline)
endif()

# One module per instruction set: inside one binary, the copies of Eigen would share weak symbols.
file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
list(FILTER bindings EXCLUDE REGEX "/(cpu|text)\\.cpp$")
foreach(variant IN LISTS variants)
  add_module(_${variant} ${bindings})
  target_compile_definitions(_${variant} PRIVATE GENECURVE_MODULE=_${variant})
  target_compile_options(_${variant} PRIVATE
    ${flags_${variant}} $<$<BOOL:${MSVC}>:/clang:>-ffp-contract=fast)
  # A precompiled header speeds a one-off build, but would defeat a compiler cache.
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT CMAKE_UNITY_BUILD)
    target_precompile_headers(_${variant} PRIVATE bindings.hpp)
  endif()
endforeach()
