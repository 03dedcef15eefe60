find_package(SQLiteCpp REQUIRED)

add_subdirectory(model)
add_subdirectory(storage)
add_subdirectory(protocol)
add_subdirectory(store)
add_subdirectory(intake)
add_subdirectory(serve)
