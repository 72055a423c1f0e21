#include "cli/console.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/ranks.hpp"

namespace separatrix::cli {
namespace {

std::atomic<bool> interrupted = false;

void on_interrupt(int /*signal*/) { interrupted = true; }

void handle_interrupts(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  // A second Ctrl-C ends the program at once.
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

void print(std::string_view text) {
  if (is_first_rank()) write_all(STDOUT_FILENO, text, "to standard output");
}

void tell(std::string_view message) {
  if (is_first_rank()) std::fputs(fmt::format("{}\n", message).c_str(), stderr);
}

void warn(std::string_view message) { tell(fmt::format("warning: {}", message)); }

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    const bool is_plain = c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ';
    json += is_plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return json + '"';
}

Interruptions::Interruptions() { handle_interrupts(on_interrupt); }
Interruptions::~Interruptions() { handle_interrupts(SIG_DFL); }
bool Interruptions::has_come() { return interrupted; }

}  // namespace separatrix::cli
