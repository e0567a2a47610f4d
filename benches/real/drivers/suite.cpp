// A googletest suite that is mostly set-up: each case makes random input and a reference, for one short kernel.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <sstream>

__attribute__((noinline)) static int dot(const int16_t *a, const int16_t *b, size_t length) {
    int sum = 0;
    for (size_t i = 0; i < length; i++) sum += a[i] * b[i];
    return sum;
}

class Dot : public testing::TestWithParam<std::tuple<int, int>> {
  protected:
    void SetUp() override {
        auto [length, seed] = GetParam();
        std::mt19937 random(seed);
        std::normal_distribution<float> normal(0, 100);
        for (int i = 0; i < length; i++) {
            a.push_back(normal(random));
            b.push_back(normal(random));
            std::ostringstream name;
            name << "term " << i;
            terms[name.str()] = a.back() * b.back();
        }
    }

    std::vector<int16_t> a, b;
    std::map<std::string, int> terms;
};

TEST_P(Dot, IsTheSumOfItsTerms) {
    int expected = 0;
    for (const auto &[name, term] : terms) expected += term;
    EXPECT_EQ(dot(a.data(), b.data(), a.size()), expected);
}

INSTANTIATE_TEST_SUITE_P(Lengths, Dot, testing::Combine(testing::Range(1, 200), testing::Range(0, 10)));
