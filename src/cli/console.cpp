#include "cli/console.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"

namespace separatrix::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

void on_interrupt(int /*signal*/) { interrupted = 1; }

void handle_interrupts(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  // A second Ctrl-C ends the program at once.
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

void print(std::string_view text) { write_all(STDOUT_FILENO, text, "to standard output"); }

void tell(std::string_view message) { std::fputs(fmt::format("{}\n", message).c_str(), stderr); }

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    const bool is_plain = c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ';
    json += is_plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return json + '"';
}

Progress::Progress() { handle_interrupts(on_interrupt); }

Progress::~Progress() {
  hide();
  handle_interrupts(SIG_DFL);
}

bool Progress::show(double fraction) {
  const int percent = static_cast<int>(100 * fraction);
  if (percent != percent_shown_ && percent < 100 && isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "\rsolving: {:2}%", percent);
    percent_shown_ = percent;
  }
  return interrupted == 0;
}

void Progress::hide() {
  if (std::exchange(percent_shown_, -1) >= 0) std::fputs("\r            \r", stderr);
}

void Progress::throw_if_interrupted() {
  if (interrupted != 0) fail("interrupted; no file was changed");
}

}  // namespace separatrix::cli
