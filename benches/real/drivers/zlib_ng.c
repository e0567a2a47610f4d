// Compresses a file at three levels, and expands it again.
#include <string.h>
#include <zlib.h>

#include "corpus.h"

int main(int count, char **arguments) {
    size_t size;
    unsigned char *text = read_file(arguments[1], &size), *again = malloc(size);
    unsigned char *packed = malloc(compressBound(size));
    uint64_t sum = 0;
    for (int round = 0; round < 2; round++) {
        for (int level = 1; level <= 9; level += 4) {
            uLongf packed_size = compressBound(size), again_size = size;
            if (compress2(packed, &packed_size, text, size, level) != Z_OK) return 1;
            if (uncompress(again, &again_size, packed, packed_size) != Z_OK || memcmp(text, again, size)) return 1;
            sum = add_to_checksum(sum, packed, packed_size);
        }
    }
    printf("checksum %llx\n", (unsigned long long)sum);
    free(text), free(again), free(packed);
}
