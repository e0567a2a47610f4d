// The C++ library finds a thread's exceptions through `__tls_get_addr`.
#include <cstdio>
#include <stdexcept>
extern "C" void catch_own() {
  try {
    throw std::runtime_error("caught");
  } catch (const std::exception &error) {
    std::puts(error.what());
  }
}
int main() {}
