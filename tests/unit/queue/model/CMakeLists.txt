file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
jobq_add_tests(model_tests SOURCES ${sources} LIBRARIES jobq_model)
