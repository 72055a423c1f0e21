#pragma once

#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// Each row of the study is a process that answers study.py. This is C++14, for ViennaCL's sake.
namespace study {

/// A problem that has been set up.
struct Solver {
  /// The effort is a count of steps, or a tolerance. It returns when the work is done. Later runs may go on
  /// from where the first ended.
  std::function<void(double effort)> run;
  /// x, the phases or q.
  std::function<std::vector<double>()> result;
};

using SetUp = std::function<Solver(const std::string& system, int size)>;

/// Each line of input is `SYSTEM SIZE EFFORT RUNS [FILE]`. The answer is the seconds of each run, and the
/// file gets the result.
inline int serve(const SetUp& set_up) noexcept {
  try {
    std::pair<std::string, int> current, wanted;
    Solver solver;
    for (std::string line; std::getline(std::cin, line); std::cout << std::endl) {
      std::istringstream request(line);
      double effort = 0;
      int runs = 0;
      std::string file;
      request >> wanted.first >> wanted.second >> effort >> runs >> std::ws;
      std::getline(request, file);
      if (wanted != current) solver = {}, solver = set_up(wanted.first, wanted.second), current = wanted;
      for (int run = 0; run < runs; ++run) {
        const auto start = std::chrono::steady_clock::now();
        solver.run(effort);
        std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << ' ';
      }
      if (file.empty()) continue;
      const std::vector<double> result = solver.result();
      std::ofstream(file, std::ios::binary)
          .write(reinterpret_cast<const char*>(result.data()),
                 static_cast<std::streamsize>(8 * result.size()));
    }
    return 0;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "error: %s\n", problem.what());
    return 1;
  }
}

/// For an odeint stepper, which is kept so that its arrays are too.
template <class Stepper, class System, class State, class Finish>
std::function<void(double)> stepping(System system, std::shared_ptr<State> state, Finish finish) {
  return [=, stepper = std::make_shared<Stepper>()](double steps) {
    for (int step = 0; step < steps; ++step) stepper->do_step(std::cref(system), *state, 0.0, 0.01);
    finish();
  };
}

}  // namespace study
