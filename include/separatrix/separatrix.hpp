#pragma once

#include <separatrix/array.hpp>
#include <separatrix/device.hpp>
#include <separatrix/ensemble.hpp>
#include <separatrix/error.hpp>
#include <separatrix/expr.hpp>
#include <separatrix/math.hpp>
#include <separatrix/method.hpp>
