#pragma once

#include <separatrix/array.hpp>
#include <separatrix/control.hpp>
#include <separatrix/device.hpp>
#include <separatrix/ensemble.hpp>
#include <separatrix/error.hpp>
#include <separatrix/expr.hpp>
#include <separatrix/kernel.hpp>
#include <separatrix/math.hpp>
#include <separatrix/method.hpp>
#include <separatrix/profiler.hpp>
#include <separatrix/random.hpp>
#include <separatrix/reduce.hpp>
