#pragma once

#include "base/file.hpp"

namespace jobq::workers {

/// The py-spy of this installation, else the one that jobq was built with; empty if neither is
/// there.
fs::path own_py_spy();

/// $JQ_PY_SPY if that is set, else `own_py_spy`, else the one on PATH; empty if it is not there.
fs::path find_py_spy();

}  // namespace jobq::workers
