// This is correct. `table` starts within a word, which glibc's `memcpy` reads whole.
#include <iostream>
#include <vector>
int count = 1;
int table[16] = {1, 2, 3};
int main() {
  std::vector<int> v(table, table + 16);
  std::cout << v[count] << '\n';
}
