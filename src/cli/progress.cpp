#include "cli/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "cli/ranks.hpp"

namespace separatrix::cli {
namespace {

std::string describe_duration(double seconds) {
  if (seconds < 90) return fmt::format("{:.0f} s", std::ceil(seconds));
  if (seconds < 90 * 60) return fmt::format("{:.0f} min", seconds / 60);
  return seconds < 48 * 3600 ? fmt::format("{:.1f} h", seconds / 3600)
                             : fmt::format("{:.3g} days", seconds / 86400);
}

std::string describe_rate(double rate) {
  return rate >= 1e6   ? fmt::format("{:.3g}M", rate / 1e6)
         : rate >= 1e3 ? fmt::format("{:.3g}k", rate / 1e3)
                       : fmt::format("{:.3g}", rate);
}

std::size_t terminal_width() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::size_t members, bool shares_the_screen)
    : members_(static_cast<double>(members)),
      is_wanted_(is_first_rank() && isatty(STDERR_FILENO) != 0 && !shares_the_screen) {}

void ProgressBar::show(double members_done) {
  if (!first_done_) first_done_ = members_done, since_first_ = {};
  if (!is_wanted_ || since_shown_.seconds() < 0.1) return;
  since_shown_ = {};
  const double fraction = std::clamp(members_done / members_, 0.0, 1.0);
  const double rate = (members_done - *first_done_) / since_first_.seconds();
  std::string figures = fmt::format("{:3.0f}%", std::floor(100 * fraction));
  if (rate > 0)
    figures += fmt::format("  {} members/s  {} left", describe_rate(rate),
                           describe_duration((members_ - members_done) / rate));
  const std::size_t width = terminal_width() - 1;
  const std::size_t cells = std::clamp<std::size_t>(width, 48, 75) - 45;
  const std::string bar(static_cast<std::size_t>(fraction * static_cast<double>(cells)), '#');
  std::fputs(
      fmt::format("\r{}\033[K", fmt::format("[{:-<{}}] {}", bar, cells, figures).substr(0, width)).c_str(),
      stderr);
  is_shown_ = true;
}

void ProgressBar::hide() {
  if (std::exchange(is_shown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace separatrix::cli
