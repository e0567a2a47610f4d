// Multiplies a matrix of weights, in the type that the argument names, by one of floats, on four threads.
#include <ggml-cpu.h>
#include <ggml.h>

#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

int main(int, char **arguments) {
    const int depth = 1024, rows = 256, columns = 64, rounds = 10, threads = 4;
    ggml_type type = GGML_TYPE_F32;
    for (ggml_type other : {GGML_TYPE_Q4_0, GGML_TYPE_Q4_K}) {
        if (std::strcmp(arguments[1], ggml_type_name(other)) == 0) type = other;
    }
    std::minstd_rand random;
    std::vector<float> numbers(depth * rows);
    for (float &number : numbers) number = int(random() % 2001 - 1000) / 1000.0f;

    ggml_context *context = ggml_init({.mem_size = 64 << 20});
    ggml_tensor *weights = ggml_new_tensor_2d(context, type, depth, rows);
    ggml_tensor *input = ggml_new_tensor_2d(context, GGML_TYPE_F32, depth, columns);
    ggml_quantize_chunk(type, numbers.data(), weights->data, 0, rows, depth, nullptr);
    std::memcpy(input->data, numbers.data(), ggml_nbytes(input));
    ggml_tensor *product = ggml_mul_mat(context, weights, input);
    ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, product);
    for (int round = 0; round < rounds; round++) {
        if (ggml_graph_compute_with_ctx(context, graph, threads) != GGML_STATUS_SUCCESS) return 1;
    }

    double sum = 0;
    for (int index = 0; index < rows * columns; index++) sum += ggml_get_data_f32(product)[index];
    std::printf("checksum %.0f\n", sum);
    ggml_free(context);
}
