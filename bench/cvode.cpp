// BDF with the exact Jacobian. Each thread reuses one solver.
#include "cvode.hpp"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <array>
#include <cmath>

namespace cvode {
namespace {

int slopes(double /*t*/, N_Vector state, N_Vector result, void* rate) {
  const double* y = NV_DATA_S(state);
  double* dydt = NV_DATA_S(result);
  dydt[0] = -*static_cast<double*>(rate) * y[0] + 1e4 * y[1] * y[2];
  dydt[2] = 3e7 * y[1] * y[1];
  dydt[1] = -dydt[0] - dydt[2];
  return 0;
}

int jacobian(double /*t*/, N_Vector state, N_Vector /*slopes*/, SUNMatrix matrix, void* rate,
             N_Vector /*spare*/, N_Vector /*spare*/, N_Vector /*spare*/) {
  const double* y = NV_DATA_S(state);
  const std::array first = {-*static_cast<double*>(rate), 1e4 * y[2], 1e4 * y[1]};
  const std::array third = {0.0, 6e7 * y[1], 0.0};
  for (std::size_t j = 0; j < 3; ++j) {
    SM_ELEMENT_D(matrix, 0, j) = first[j];
    SM_ELEMENT_D(matrix, 1, j) = -first[j] - third[j];
    SM_ELEMENT_D(matrix, 2, j) = third[j];
  }
  return 0;
}

}  // namespace

std::vector<double> robertson(const std::vector<double>& rates, double rtol, double atol) {
  std::vector<double> ends(3 * rates.size());
#pragma omp parallel
  {
    SUNContext context = nullptr;
    SUNContext_Create({}, &context);
    N_Vector y = N_VNew_Serial(3, context);
    N_VConst(0, y);
    SUNMatrix matrix = SUNDenseMatrix(3, 3, context);
    SUNLinearSolver linear = SUNLinSol_Dense(y, matrix, context);
    void* solver = CVodeCreate(CV_BDF, context);
    double rate = 0;
    CVodeInit(solver, slopes, 0, y);
    CVodeSStolerances(solver, rtol, atol);
    CVodeSetLinearSolver(solver, linear, matrix);
    CVodeSetJacFn(solver, jacobian);
    CVodeSetUserData(solver, &rate);
    CVodeSetMaxNumSteps(solver, 1'000'000);
#pragma omp for schedule(dynamic, 64)
    for (std::size_t member = 0; member < rates.size(); ++member) {
      rate = rates[member];
      N_VConst(0, y);
      NV_Ith_S(y, 0) = 1;
      CVodeReInit(solver, 0, y);
      double reached = 0;
      const bool has_failed = CVode(solver, 1e11, y, &reached, CV_NORMAL) < 0;
      for (std::size_t i = 0; i < 3; ++i)
        ends[i * rates.size() + member] = has_failed ? std::nan("") : NV_Ith_S(y, i);
    }
    CVodeFree(&solver);
    SUNLinSolFree(linear);
    SUNMatDestroy(matrix);
    N_VDestroy(y);
    SUNContext_Free(&context);
  }
  return ends;
}

}  // namespace cvode
