// Exceptions, run-time types, containers and streams.
#include <algorithm>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

struct Shape {
  virtual ~Shape() { std::cout << "destroyed\n"; }
  virtual double area() const = 0;
};

struct Square : Shape {
  double side;
  explicit Square(double side) : side(side) {
    if (side < 0) throw std::invalid_argument("a negative side");
  }
  double area() const override { return side * side; }
};

static std::map<std::string, int> words{{"static", 1}};

int main() {
  for (double side : {1.5, -1.0}) try {
      std::unique_ptr<Shape> shape = std::make_unique<Square>(side);
      std::cout << std::setprecision(3) << shape->area() << ' ' << (dynamic_cast<Square *>(shape.get()) != nullptr) << '\n';
    } catch (const std::exception &error) {
      std::cout << "caught " << error.what() << '\n';
    }
  for (std::string word; std::cin >> word;) words[word]++;
  for (auto &[word, count] : words) std::cout << word << '=' << count << ' ';
  std::vector<short> values(5000);
  std::iota(values.begin(), values.end(), -2000);
  std::transform(values.begin(), values.end(), values.begin(), [](short value) { return std::clamp(value * 31, -20000, 20000); });
  std::reverse(values.begin(), values.end());
  std::ostringstream text;
  text << std::hex << std::inner_product(values.begin(), values.end(), values.begin(), 0ll);
  std::cout << text.str() << std::endl;
}
