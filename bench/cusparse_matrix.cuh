#pragma once

#include <cusparse.h>

#include "baseline.hpp"
#include "cuda_support.cuh"

inline void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

/// CSR with 32-bit indices, preprocessed for cuSPARSE's default algorithm.
class CusparseMatrix {
 public:
  explicit CusparseMatrix(const bench::Csr& host)
      : starts_(to_device(host.starts)), columns_(to_device(host.columns)), values_(to_device(host.values)) {
    const auto spare = device_memory<double>(2 * host.size());
    const double one = 1;
    std::size_t bytes = 0;
    check(cusparseCreate(&handle_));
    check(cusparseCreateCsr(&matrix_, host.size(), host.size(), host.values.size(), starts_.get(),
                            columns_.get(), values_.get(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    check(cusparseCreateDnVec(&x_, host.size(), spare.get(), CUDA_R_64F));
    check(cusparseCreateDnVec(&y_, host.size(), spare.get() + host.size(), CUDA_R_64F));
    check(call(cusparseSpMV_bufferSize, one, &bytes));
    workspace_ = device_memory<char>(bytes + 8);
    check(call(cusparseSpMV_preprocess, one, workspace_.get()));
    finish();
  }
  CusparseMatrix(const CusparseMatrix&) = delete;
  ~CusparseMatrix() {
    cusparseDestroyDnVec(x_);
    cusparseDestroyDnVec(y_);
    cusparseDestroySpMat(matrix_);
    cusparseDestroy(handle_);
  }

  /// y = A x + beta y
  void multiply(const double* x, double beta, double* y) const {
    check(cusparseDnVecSetValues(x_, const_cast<double*>(x)));
    check(cusparseDnVecSetValues(y_, y));
    check(call(cusparseSpMV, beta, workspace_.get()));
  }

 private:
  template <class Function, class Last>
  cusparseStatus_t call(Function function, double beta, Last last) const {
    const double one = 1;
    return function(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_, x_, &beta, y_, CUDA_R_64F,
                    CUSPARSE_SPMV_ALG_DEFAULT, last);
  }

  std::shared_ptr<int> starts_, columns_;
  std::shared_ptr<double> values_;
  std::shared_ptr<char> workspace_;
  cusparseHandle_t handle_;
  cusparseSpMatDescr_t matrix_;
  cusparseDnVecDescr_t x_, y_;
};
