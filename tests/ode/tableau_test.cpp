// Butcher's order conditions: one for each rooted tree.
#include "ode/tableau.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace separatrix::ode {
namespace {

struct Tree {
  int order;
  double density;
  /// Its elementary weight at each stage.
  std::vector<double> weights;
  /// Branches are added in rising order, so that each tree is made once.
  std::size_t last_branch;
};

double dot(const Weights& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

std::vector<Tree> trees_up_to(int most, const Tableau& tableau) {
  std::vector<Weights> a = tableau.a;
  a.push_back(tableau.b);
  std::vector<Tree> trees = {{1, 1, std::vector<double>(a.size(), 1), 0}};
  for (int order = 2; order <= most; ++order) {
    const std::size_t known = trees.size();
    for (std::size_t trunk = 0; trunk < known; ++trunk) {
      for (std::size_t branch = trees[trunk].last_branch; branch < known; ++branch) {
        if (trees[trunk].order + trees[branch].order != order) continue;
        Tree grown = {order, trees[trunk].density / trees[trunk].order * order * trees[branch].density,
                      trees[trunk].weights, branch};
        for (std::size_t stage = 0; stage < a.size(); ++stage)
          grown.weights[stage] *= dot(a[stage], trees[branch].weights);
        trees.push_back(grown);
      }
    }
  }
  return trees;
}

constexpr double rounding = 2e-13;

TEST(Tableaus, AreCheckedOnEveryTree) { EXPECT_EQ(trees_up_to(8, find_tableau("rkf78")).size(), 200U); }

TEST(Tableaus, HaveTheirStatedOrderAndNoMore) {
  for (const Tableau& tableau : tableaus()) {
    if (tableau.is_symplectic()) continue;
    for (std::size_t stage = 0; stage < tableau.a.size(); ++stage) {
      EXPECT_NEAR(std::accumulate(tableau.a[stage].begin(), tableau.a[stage].end(), 0.0), tableau.c.at(stage),
                  rounding);
    }
    double beyond = 0;
    for (const Tree& tree : trees_up_to(tableau.order + 1, tableau)) {
      const double defect = std::abs(dot(tableau.b, tree.weights) - 1 / tree.density);
      if (tree.order > tableau.order) beyond = std::max(beyond, defect);
      EXPECT_TRUE(tree.order > tableau.order || defect < rounding)
          << tableau.name << " at order " << tree.order;
    }
    EXPECT_GT(beyond, 1e-7) << tableau.name;
  }
}

TEST(Tableaus, EstimateErrorsAtTheirStatedOrder) {
  for (const Tableau& tableau : tableaus()) {
    if (tableau.is_symplectic()) continue;
    for (std::size_t estimate = 0; estimate < tableau.errors.size(); ++estimate) {
      int first_seen = 0;
      for (const Tree& tree : trees_up_to(tableau.order, tableau)) {
        if (first_seen == 0 && std::abs(dot(tableau.errors[estimate], tree.weights)) > rounding)
          first_seen = tree.order;
      }
      EXPECT_EQ(first_seen, estimate == 0 ? tableau.error_order : 6) << tableau.name;
    }
  }
}

TEST(Tableaus, InterpolateAtFourthOrder) {
  for (const Tableau& tableau : tableaus()) {
    if (tableau.is_symplectic()) continue;
    for (std::size_t power = 1; power <= tableau.dense.size(); ++power) {
      for (const Tree& tree : trees_up_to(4, tableau)) {
        const double expected = tree.order == static_cast<int>(power) ? 1 / tree.density : 0;
        EXPECT_NEAR(dot(tableau.dense[power - 1], tree.weights), expected, rounding) << tableau.name;
      }
    }
  }
}

}  // namespace
}  // namespace separatrix::ode
