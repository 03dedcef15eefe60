find_package(nlohmann_json 3.11 REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(Boost 1.88 CONFIG REQUIRED)

add_subdirectory(model)
add_subdirectory(files)
add_subdirectory(store)
add_subdirectory(intake)
add_subdirectory(cli)
