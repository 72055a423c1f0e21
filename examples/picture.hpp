#pragma once

#include <array>
#include <cstdint>
#include <fstream>
#include <separatrix/separatrix.hpp>
#include <stdexcept>
#include <string>

/// Writes an array with two axes as a PPM image: dark blue at `low`, through red, to pale yellow at `high`.
inline void write_picture(const std::string& path, const separatrix::Expr<double>& values, double low,
                          double high) {
  using Channel = separatrix::Array<std::uint8_t>;
  const auto level = min(max((values - low) / (high - low), 0), 1);
  const std::array channels = {Channel(20 + 420 * level).to_vector(),
                               Channel(15 + 235 * level * level).to_vector(),
                               Channel(60 + level * (500 + level * (1250 * level - 1620))).to_vector()};
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << shape_of(values)[1] << ' ' << shape_of(values)[0] << " 255\n";
  for (std::size_t pixel = 0; pixel < channels[0].size(); ++pixel) {
    for (const auto& channel : channels) file << channel[pixel];
  }
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}
