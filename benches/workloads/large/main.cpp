// The main unit of the large C++ program. The benchmark sets its breakpoint on line 6.
#include <vector>

int main(int count, char **) {
  std::vector<int> numbers(count);
  return numbers[0];
}
