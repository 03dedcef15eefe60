# A job with a model of its own, built against an installed jobq. See docs/reference/tasks.md.
cmake_minimum_required(VERSION 3.25)
project(spirals LANGUAGES CXX)

find_package(jobq 0.1 REQUIRED)
# jobq's FindTorch.cmake needs no CUDA toolkit, unlike the package file in a PyTorch from pip.
list(APPEND CMAKE_MODULE_PATH "${jobq_DIR}")
find_package(Torch REQUIRED)

add_executable(spirals spirals.cpp)
target_link_libraries(spirals PRIVATE jobq::task Torch::Torch)

# With the description beside the program, the build folder can go on JQ_JOBS_PATH.
configure_file(spirals.json . COPYONLY)
