#include <memory>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/inner_prod.hpp>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/vector.hpp>

#include "cpu_libraries.hpp"

namespace cpu_libraries {
namespace {

using Host = std::vector<double>;
using Vector = std::shared_ptr<viennacl::vector<double>>;

template <viennacl::memory_types Where>
struct Viennacl {
  static Vector upload(const Host& values) {
    auto vector = std::make_shared<viennacl::vector<double>>(values.size(), viennacl::context(Where));
    viennacl::fast_copy(values, *vector);
    return vector;
  }

  template <class Work>
  static bench::Baseline writing(const Host& start, Work work) {
    const Vector result = upload(start);
    return {[=] {
              work(*result);
              if (Where == viennacl::OPENCL_MEMORY) viennacl::backend::finish();
            },
            [=] {
              Host values(result->size());
              viennacl::fast_copy(*result, values);
              return values;
            }};
  }

  static bench::Baseline scale_and_add(const Host& x, const Host& start) {
    return writing(start, [x = upload(x)](auto& y) { y = 0.5 * y + 2.0 * *x; });
  }

  static bench::Baseline dot(const Host& x, const Host& y) {
    const auto result = std::make_shared<double>();
    return {[result, x = upload(x), y = upload(y)] { viennacl::linalg::inner_prod_cpu(*x, *y, *result); },
            [=] { return Host{*result}; }};
  }

  static bench::Baseline product(const bench::Csr& matrix, const Host& x) {
    const auto a = std::make_shared<viennacl::compressed_matrix<double>>(viennacl::context(Where));
    a->set(matrix.starts.data(), matrix.columns.data(), matrix.values.data(), x.size(), x.size(),
           matrix.values.size());
    return writing(x, [a, x = upload(x)](auto& y) { y = viennacl::linalg::prod(*a, *x); });
  }

  static Operations operations() { return {scale_and_add, dot, product}; }
};

}  // namespace

Operations viennacl_on_openmp() { return Viennacl<viennacl::MAIN_MEMORY>::operations(); }

Operations viennacl_on_opencl() {
  viennacl::ocl::set_context_device_type(0, viennacl::ocl::cpu_tag());
  return Viennacl<viennacl::OPENCL_MEMORY>::operations();
}

}  // namespace cpu_libraries
