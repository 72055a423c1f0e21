// study_untraced DEVICE: Boost.odeint's unmodified steppers on our arrays, a kernel for each operation.
#include <separatrix/odeint.hpp>

#include "study/inputs.hpp"
#include "study/worker.hpp"
#include "workloads/workloads.hpp"

namespace {

namespace sx = separatrix;
namespace odeint = boost::numeric::odeint;
using Vector = sx::Array<double>;

study::Solver set_up(const sx::Device& device, const std::string& name, int count) {
  const auto size = static_cast<std::size_t>(count);
  const auto finish = [=] { device.finish(); };
  if (name == "lorenz") {
    using Triple = sx::MultiArray<double, 3>;
    const auto lorenz = [r = sx::linspace(device, 0.1, 50, size)](const Triple& x, Triple& dxdt,
                                                                  double /*t*/) {
      dxdt = {10 * (x[1] - x[0]), r * x[0] - x[1] - x[0] * x[2], x[0] * x[1] - 8.0 / 3 * x[2]};
    };
    const auto x = std::make_shared<Triple>(sx::full(device, size, 10), 10, 10);
    return {study::stepping<odeint::runge_kutta4_classic<Triple>>(lorenz, x, finish),
            [=] { return (*x)[0].to_vector(); }};
  }
  if (name == "chain") {
    const auto x = std::make_shared<Vector>(device, study::phases(count));
    return {study::stepping<odeint::runge_kutta4_classic<Vector>>(sx::workloads::Chain{size}.system(device),
                                                                  x, finish),
            [=] { return x->to_vector(); }};
  }
  const sx::workloads::Lattice lattice = {static_cast<std::size_t>(study::side_of(count))};
  const auto force = sx::workloads::Lattice::force(lattice.matrix(device));
  const auto state = std::make_shared<std::pair<Vector, Vector>>(Vector(device, study::positions(count)),
                                                                 sx::full(device, size, 0));
  return {study::stepping<odeint::symplectic_rkn_sb3a_mclachlan<Vector>>(force, state, finish),
          [=] { return state->first.to_vector(); }};
}

}  // namespace

int main(int count, char** arguments) {
  return study::serve([&](const std::string& system, int size) {
    if (count != 2) throw std::runtime_error("usage: study_untraced DEVICE");
    return set_up(sx::Device(arguments[1]), system, size);
  });
}
