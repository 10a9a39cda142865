cmake_minimum_required(VERSION 3.20)
project(genecurve LANGUAGES CXX)

option(GENECURVE_WERROR "Treat compiler warnings as errors" OFF)
set(GENECURVE_VARIANTS "baseline;avx2;avx512" CACHE STRING "Instruction sets to build on x86-64")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# A plain find_package would silently prefer the system's Eigen to the build requirement.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(Eigen3 CONFIG REQUIRED PATHS "${eigen_prefix}" NO_DEFAULT_PATH)

add_library(core INTERFACE)
add_library(genecurve::core ALIAS core)
target_include_directories(core INTERFACE cpp/include)
target_compile_features(core INTERFACE cxx_std_17)
target_link_libraries(core INTERFACE Eigen3::Eigen)

set(warnings -Wall -Wextra $<$<BOOL:${GENECURVE_WERROR}>:-Werror>)
set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma)
# GCC's own AVX-512 headers trip its uninitialised-value warnings.
set(flags_avx512 -mavx512f -mavx512dq -mfma
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)

foreach(name cpu text)
  pybind11_add_module(_${name} NO_EXTRAS cpp/bindings/${name}.cpp)
  target_link_libraries(_${name} PRIVATE genecurve::core)
  target_compile_options(_${name} PRIVATE ${warnings})
  install(TARGETS _${name} DESTINATION genecurve/_native)
endforeach()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  target_compile_definitions(_cpu PRIVATE GENECURVE_X86_VARIANTS)
  set(variants ${GENECURVE_VARIANTS})
else()
  set(variants baseline)
endif()

# One module per instruction set: inside one binary, the copies of Eigen would share weak symbols.
file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER bindings EXCLUDE REGEX "/(cpu|text)\\.cpp$")
foreach(variant IN LISTS variants)
  pybind11_add_module(_${variant} NO_EXTRAS ${bindings})
  target_link_libraries(_${variant} PRIVATE genecurve::core)
  target_compile_definitions(_${variant} PRIVATE GENECURVE_MODULE=_${variant})
  target_compile_options(_${variant} PRIVATE ${warnings} ${flags_${variant}} -ffp-contract=fast)
  install(TARGETS _${variant} DESTINATION genecurve/_native)
endforeach()
