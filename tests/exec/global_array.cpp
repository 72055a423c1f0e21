// Run by runtime_test.cpp: an array that is destroyed after main() returns.
#include <separatrix/separatrix.hpp>

namespace {
separatrix::Array<double> survivor;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  survivor = 2 * separatrix::linspace(separatrix::Device(argv[1]), 0, 1, 3);
  return survivor.to_vector() == std::vector<double>{0, 1, 2} ? 0 : 1;
}
