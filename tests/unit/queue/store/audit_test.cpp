#include "queue/store/upkeep/audit.hpp"

#include <gtest/gtest.h>

// Damage and wrong counters are tested end to end, through `jq doctor`.

namespace jobq::store {
namespace {

TEST(Audit, KnowsWhichVersionsOfSqliteHaveTheWalResetFault) {
  for (const char* version : {"3.9.2", "3.40.1", "3.44.5", "3.45.6", "3.50.6", "3.51.2"}) {
    EXPECT_TRUE(has_wal_reset_fault(version)) << version;
  }
  for (const char* version : {"3.44.6", "3.50.7", "3.51.3", "3.53.0", "3.100.0"}) {
    EXPECT_FALSE(has_wal_reset_fault(version)) << version;
  }
}

}  // namespace
}  // namespace jobq::store
