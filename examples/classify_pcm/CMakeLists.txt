# cmake -S examples/classify_pcm -B build -DLIBRARY=$PWD/runs/default/export/library
# cmake --build build
cmake_minimum_required(VERSION 3.13)
project(classify_pcm LANGUAGES C)

set(LIBRARY "" CACHE PATH "The library folder of an export")
add_subdirectory("${LIBRARY}" scene)

add_executable(classify_pcm main.c)
target_link_libraries(classify_pcm PRIVATE scene)
