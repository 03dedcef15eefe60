# The hot loops of training on a CPU. No LibTorch here: models/layers.cpp joins them to it.
add_library(jobq_ml_kernels STATIC
  cnn_backward.cpp
  cnn_forward.cpp
  convolution.cpp
  elementwise.cpp
  indexed_product.cpp
  matrix.cpp
  perceptron.cpp
  resample.cpp
  simd.cpp)
set_target_properties(jobq_ml_kernels PROPERTIES UNITY_BUILD OFF)
# Loops with square roots and comparisons vectorise only if errno and traps need not be kept. No
# vector is passed between files, so its calling convention does not matter.
target_compile_options(jobq_ml_kernels PRIVATE -O3 -fno-math-errno -fno-trapping-math -Wno-psabi)
set_source_files_properties(cnn_backward.cpp cnn_forward.cpp indexed_product.cpp matrix.cpp
  PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
set_source_files_properties(elementwise.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_source_files_properties(resample.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
