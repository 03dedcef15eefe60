find_package(Boost 1.88 CONFIG REQUIRED COMPONENTS process)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(cxxopts REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(host)
