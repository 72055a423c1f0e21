// With -DBRANCH this must fail to compile, with a message that points to select.
#include <separatrix/separatrix.hpp>

separatrix::Expr<double> ramp(const separatrix::Expr<double>& x) {
#ifdef BRANCH
  if (x > 0) return x;
#endif
  return select(x > 0, x, 0);
}
