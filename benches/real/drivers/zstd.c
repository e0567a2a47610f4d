// Compresses a file at four levels, and expands it again.
#include <string.h>
#include <zstd.h>

#include "corpus.h"

int main(int count, char **arguments) {
    size_t size;
    unsigned char *text = read_file(arguments[1], &size), *again = malloc(size);
    unsigned char *packed = malloc(ZSTD_compressBound(size));
    uint64_t sum = 0;
    for (int round = 0; round < 2; round++) {
        for (int level = 1; level <= 10; level += 3) {
            size_t packed_size = ZSTD_compress(packed, ZSTD_compressBound(size), text, size, level);
            if (ZSTD_isError(packed_size)) return 1;
            if (ZSTD_decompress(again, size, packed, packed_size) != size || memcmp(text, again, size)) return 1;
            sum = add_to_checksum(sum, packed, packed_size);
        }
    }
    printf("checksum %llx\n", (unsigned long long)sum);
    free(text), free(again), free(packed);
}
