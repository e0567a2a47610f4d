// The standard containers, to be looked at.
#include <array>
#include <csetjmp>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

static std::jmp_buf back;

static void throws() { throw std::runtime_error("thrown"); }
static void jumps() { std::longjmp(back, 1); }

int main() {
  std::vector<int> numbers{1, 2, 3}, none;
  std::vector<bool> bits{true, false, true};
  std::vector<std::string> names{"short", "one that is too long to be kept in place\n"};
  std::vector<std::vector<double>> rows{{1.5}, {2, 3}};
  std::array<float, 3> reals{0.1f, 2, 3};
  std::span<int> all(numbers);
  std::span<float, 3> fixed(reals);
  std::string text = "h\u00e9llo";
  std::string_view view = std::string_view(text).substr(3);
  int reached = 0;
  try {
    throws();
  } catch (const std::exception &) {
    reached++;
  }
  if (!setjmp(back)) jumps();
  return reached - 1;
}
