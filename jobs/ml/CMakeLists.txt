# Files, downloads and data sets. No LibTorch here: it compiles quickly, and can be tested and
# fuzzed alone.
add_library(jobq_ml_data STATIC
  data/batches.cpp
  data/dataset.cpp
  data/examples.cpp
  data/idx_folder.cpp
  data/image_batch.cpp
  data/image_folder.cpp
  data/npz_file.cpp
  data/objective.cpp
  data/parts.cpp
  data/random.cpp
  data/table_encoding.cpp
  data/table_file.cpp
  data/unpacked_cache.cpp
  error.cpp
  fetch/download.cpp
  fetch/fetch.cpp
  formats/csv_columns.cpp
  formats/csv_number.cpp
  formats/csv_rows.cpp
  formats/csv_survey.cpp
  formats/csv_table.cpp
  formats/gzip.cpp
  formats/idx.cpp
  formats/idx_rows.cpp
  formats/image.cpp
  formats/jpeg.cpp
  formats/npy.cpp
  formats/pickle.cpp
  formats/png.cpp
  formats/safetensors.cpp
  formats/state_dict.cpp
  formats/text.cpp
  ranks/checksum.cpp
  ranks/endpoint.cpp
  ranks/membership.cpp)
target_link_libraries(jobq_ml_data
  PUBLIC jobq_base
  PRIVATE CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::Crypto ZLIB::ZLIB
    JPEG::JPEG PNG::PNG "${EXIF_LIBRARY}" jobq_ml_kernels)
target_include_directories(jobq_ml_data SYSTEM PRIVATE "${EXIF_INCLUDE_DIR}")
# glibc has iconv, but where GNU libiconv is installed, its header hides glibc's.
find_library(ICONV_LIBRARY iconv)
if(ICONV_LIBRARY)
  target_link_libraries(jobq_ml_data PRIVATE "${ICONV_LIBRARY}")
endif()
target_include_directories(jobq_ml_data SYSTEM PRIVATE "${LIBZIP_INCLUDE_DIR}")
target_link_libraries(jobq_ml_data PRIVATE "${LIBZIP_LIBRARY}")

add_subdirectory(kernels)

add_library(jobq_ml STATIC
  learner.cpp
  models/convolution.cpp
  models/layers.cpp
  models/model.cpp
  models/resnet.cpp
  models/script_layers.cpp
  models/script_model.cpp
  optimizer.cpp
  parallel.cpp
  preprocessing.cpp
  pretrained.cpp
  ranks/group.cpp
  ranks/rendezvous.cpp
  ranks/replica.cpp
  runtime.cpp
  standardizer.cpp
  weights.cpp)
# Its users link jobq_ml_data and jobq_ml_kernels too, unless the program that loads them has those.
target_link_libraries(jobq_ml PUBLIC Torch::Torch)
set_target_properties(jobq_ml PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_precompile_headers(jobq_ml PRIVATE <ATen/core/Tensor.h>)
include(ranks/Backends.cmake)
