find_package(Threads REQUIRED)

file(GLOB tests CONFIGURE_DEPENDS test_*.cpp)
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE genecurve_checked Threads::Threads)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
