// The unit of that program in which the breakpoint goes.
#include <vector>

int main(int count, char **) {
  std::vector<int> numbers(count);
  return numbers[0];
}
