// What the drivers of the compressors share: reading their input, and a checksum of their output.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) exit(1);
    *size = ftell(file);
    rewind(file);
    unsigned char *bytes = malloc(*size);
    if (fread(bytes, 1, *size, file) != *size) exit(1);
    fclose(file);
    return bytes;
}

static uint64_t add_to_checksum(uint64_t sum, const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) sum = sum * 31 + bytes[i];
    return sum;
}
