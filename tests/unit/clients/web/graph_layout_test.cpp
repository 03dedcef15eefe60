#include "clients/web/graph_layout.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

namespace jobq::web {
namespace {

store::Edge after(TaskId task, TaskId depends_on) {
  return {.task = task, .depends_on = depends_on, .kind = DependencyKind::after};
}

TEST(GraphLayout, TheEndsOfADiamondStandHalfwayBetweenItsSides) {
  const auto spots = lay_out({1, 2, 3, 4}, {after(2, 1), after(3, 1), after(4, 2), after(4, 3)});

  EXPECT_THAT(spots.at(1), testing::FieldsAre(0, 0.5));
  EXPECT_THAT(spots.at(2), testing::FieldsAre(1, 0));
  EXPECT_THAT(spots.at(3), testing::FieldsAre(1, 1));
  EXPECT_THAT(spots.at(4), testing::FieldsAre(2, 0.5));
}

TEST(GraphLayout, TwoChainsDoNotCross) {
  const auto spots = lay_out({1, 2, 3, 4}, {after(4, 1), after(3, 2)});

  EXPECT_EQ(spots.at(4).row, spots.at(1).row);
  EXPECT_EQ(spots.at(3).row, spots.at(2).row);
}

TEST(GraphLayout, InAnyGraphEdgesLeadRightAndNoBoxesOverlap) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<TaskId> tasks(1 + random() % 30);
    std::iota(tasks.begin(), tasks.end(), 1);
    // Children may depend on later siblings, so ids say nothing of the order.
    std::vector<TaskId> order = tasks;
    std::ranges::shuffle(order, random);
    std::vector<store::Edge> edges;
    for (std::size_t later = 0; later < order.size(); ++later) {
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        if (random() % 12 == 0) {
          edges.push_back(after(order[later], order[earlier]));
        }
      }
    }
    std::ranges::shuffle(edges, random);

    const auto spots = lay_out(tasks, edges);

    ASSERT_EQ(spots.size(), tasks.size());
    for (const store::Edge& edge : edges) {
      ASSERT_LT(spots.at(edge.depends_on).column, spots.at(edge.task).column);
    }
    for (const auto& [one, here] : spots) {
      for (const auto& [other, there] : spots) {
        ASSERT_TRUE(one == other || here.column != there.column ||
                    std::abs(here.row - there.row) >= 1);
      }
    }
  }
}

}  // namespace
}  // namespace jobq::web
