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

# AVX2 if this machine runs it. Not AVX-512, which many of a cluster's other nodes may lack.
function(variant_for_this_machine result)
  set(${result} baseline PARENT_SCOPE)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  include(CheckCXXSourceRuns)
  # Machines may share a checkout, and with it the cache.
  unset(runs_avx2 CACHE)
  check_cxx_source_runs(
    [[int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")); }]]
    runs_avx2)
  if(runs_avx2)
    set(${result} avx2 PARENT_SCOPE)
  endif()
endfunction()

set(all_variants baseline avx2 avx512)
# clang-cl does not link the runtime that asks the processor for its instruction sets.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64"
   AND NOT MSVC)
  target_compile_definitions(_cpu PRIVATE GENECURVE_X86_VARIANTS)
  if(GENECURVE_VARIANTS STREQUAL "auto")
    variant_for_this_machine(variants)
  elseif(GENECURVE_VARIANTS STREQUAL "all")
    set(variants ${all_variants})
  else()
    # A semicolon cannot pass through scikit-build-core's environment variable.
    string(REPLACE "," ";" variants "${GENECURVE_VARIANTS}")
  endif()
else()
  set(variants baseline)
endif()
set(unknown ${variants})
list(REMOVE_ITEM unknown ${all_variants})
if(unknown OR NOT variants)
  message(FATAL_ERROR "GENECURVE_VARIANTS must be auto, all, or a list of baseline, avx2 and "
                      "avx512, not '${GENECURVE_VARIANTS}'.")
endif()
message(STATUS "genecurve's instruction sets: ${variants}")

file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
list(FILTER bindings EXCLUDE REGEX "/(cpu|text)\\.cpp$")
# Every compiler run repeats the work on pybind11 and Eigen, so the files are joined. Two runs need
# less memory each than one would, and use a second core.
option(GENECURVE_UNITY "Join the bindings into two compiler runs; off suits repeated builds" ON)
set_source_files_properties(${bindings} PROPERTIES UNITY_GROUP others)
set_source_files_properties(donors.cpp fit.cpp gam.cpp PROPERTIES UNITY_GROUP curves)

# One module per instruction set: inside one binary, the copies of Eigen would share weak symbols.
foreach(variant IN LISTS variants)
  add_module(_${variant} ${bindings})
  set_target_properties(_${variant} PROPERTIES UNITY_BUILD ${GENECURVE_UNITY} UNITY_BUILD_MODE GROUP)
  target_compile_definitions(_${variant} PRIVATE GENECURVE_MODULE=_${variant})
  target_compile_options(_${variant} PRIVATE
    ${flags_${variant}} $<$<BOOL:${MSVC}>:/clang:>-ffp-contract=fast)
endforeach()
