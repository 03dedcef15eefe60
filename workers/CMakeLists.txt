find_package(Boost 1.88 CONFIG REQUIRED COMPONENTS process)
