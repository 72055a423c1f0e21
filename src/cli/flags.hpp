#pragma once

#include <fmt/ranges.h>
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

// Turns what was typed into values, with errors that name the flag.
namespace separatrix::cli {

inline double number_in(std::string_view flag, std::string_view typed) {
  if (const std::optional<double> value = parse_number(trim(typed))) return *value;
  refuse("{}: {} is not a finite number, such as 2.5 or 1e-3", flag, quote(typed));
}

inline std::int64_t count_in(std::string_view flag, std::string_view typed, std::int64_t least = 1) {
  const std::optional<std::int64_t> value = parse_count(trim(typed));
  if (value && *value >= least) return *value;
  refuse("{}: {} is not a whole number from {} to 2^53", flag, quote(typed), least);
}

inline std::optional<double> optional_number(std::string_view flag, const Flag& typed) {
  return typed ? std::optional(number_in(flag, *typed)) : std::nullopt;
}

/// The position of what was typed, in any letter case. The first is the default.
inline std::size_t choice_in(std::string_view flag, const Flag& typed,
                             const std::vector<std::string_view>& choices) {
  const auto found = typed ? std::ranges::find(choices, lower_case(*typed)) : choices.begin();
  if (found == choices.end())
    refuse("{} is {}; it must be one of {}", flag, quote(*typed), fmt::join(choices, ", "));
  return static_cast<std::size_t>(found - choices.begin());
}

inline std::string extension_of(const std::filesystem::path& file) {
  return lower_case(file.extension().string());
}
inline bool is_hdf5(std::string_view extension) {
  return extension == ".h5" || extension == ".hdf5" || extension == ".nc";
}

}  // namespace separatrix::cli
