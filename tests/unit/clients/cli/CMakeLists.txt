file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
jobq_add_tests(cli_tests SOURCES ${sources} LIBRARIES jobq_cli)
