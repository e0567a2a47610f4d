// OpenMP's idle workers outlive the launched function.
int squares[64];
void kernel(void) {
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < 64; i++) squares[i] = i * i;
}
int main(void) { kernel(); }
