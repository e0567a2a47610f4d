// Converts UTF-8 to UTF-16 and back. The text has runs of Latin, Cyrillic, Chinese and emoji.
#include <simdutf.h>

#include <cstdio>
#include <random>
#include <vector>

int main() {
    const char32_t firsts[] = {U'a', U'a', U'a', 0x430, 0x4e00, 0x1f600};
    std::minstd_rand random;
    std::vector<char32_t> points;
    while (points.size() < 200000) {
        char32_t first = firsts[random() % 6];
        for (int left = 1 + random() % (first > 0xffff ? 4 : 400); left > 0; left--) {
            points.push_back(random() % 6 ? first + random() % 26 : U' ');
        }
    }
    std::vector<char> text(simdutf::utf8_length_from_utf32(points.data(), points.size())), again(text.size());
    if (simdutf::convert_utf32_to_utf8(points.data(), points.size(), text.data()) != text.size()) return 1;

    unsigned long sum = 0;
    for (int round = 0; round < 60; round++) {
        std::vector<char16_t> wide(simdutf::utf16_length_from_utf8(text.data(), text.size()));
        size_t units = simdutf::convert_utf8_to_utf16le(text.data(), text.size(), wide.data());
        if (simdutf::convert_utf16le_to_utf8(wide.data(), units, again.data()) != text.size()) return 1;
        sum = sum * 31 + units + wide[round * 1000];
    }
    std::printf("checksum %lx\n", sum);
    return text != again;
}
