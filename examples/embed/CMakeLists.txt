# cmake -B build -DCMAKE_PREFIX_PATH=<where gtrun is installed> && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(classify C)

find_package(gtrun 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE gtrun::host)
