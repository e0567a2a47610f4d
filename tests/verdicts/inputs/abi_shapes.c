// Further types for the calling convention, in C that both clang and GCC take. Each function gives 21, or {3, 6}.
typedef short v4s __attribute__((vector_size(8)));
typedef float v1f __attribute__((vector_size(4)));
typedef long long v2l __attribute__((vector_size(16)));
typedef float v8f __attribute__((vector_size(32)));
struct in_union { union { float a; }; float b; };
struct empty_union { union {} u; float a, b; };
struct empty_array { struct {} e[3]; float a, b; };
struct no_elements { float a, b; int z[0]; };
struct one_and_none { float a; int z[0]; };
struct flexible { float a, b; int z[]; };
struct unnamed { float a; int : 0; float b; };
struct bits_first { long long b : 12; float f; };
struct member { long a __attribute__((aligned(2 * sizeof(long)))); };
struct line { int a; } __attribute__((aligned(256)));
struct pointer { float f; void *p; };
#define EIGHT long a, long b, long c, long d, long e, long f, long g, long h

int shorts(v4s v, int n) { return v[3] + 10 * n; }
float one_lane(v1f v, float x) { return v[0] + 10 * x; }
float wide(v8f v, int n) { return v[7] + 10 * n + (unsigned long)&v % 32; }
int stacked_vector(EIGHT, int i, v2l v) { return i + 10 * v[1]; }
float in_union(struct in_union s, int n) { return s.b + 10 * n; }
float empty_union(struct empty_union s, int n) { return s.b + 10 * n; }
float empty_array(struct empty_array s, int n) { return s.b + 10 * n; }
float no_elements(struct no_elements s, int n) { return s.b + 10 * n; }
float one_and_none(struct one_and_none s, int n) { return s.a + 10 * n; }
float flexible(struct flexible s, int n) { return s.b + 10 * n; }
float unnamed(struct unnamed s, int n) { return s.b + 10 * n; }
float bits_first(struct bits_first s) { return s.f - 10 * (int)s.b; }
float pointer(struct pointer s, int n) { return s.f + 10 * n; }
long member(EIGHT, int i, struct member s) { return i + 10 * s.a; }
int line(int n, struct line s) {
  void *volatile at = &s;
  return n + 10 * s.a + (unsigned long)at % 256;
}
int quad(long double x, int n) {
  long double wanted = -0.375;
  unsigned char *given = (unsigned char *)&x, *bytes = (unsigned char *)&wanted;
  for (int i = 0; i < 16; i++) n += given[i] != bytes[i];
  return n;
}
struct give_bits { long long a : 12; float b; } give_bits(int n) { return (struct give_bits){n, 2 * n}; }
v2l give_vector(int n) { return (v2l){n, 2 * n}; }
struct empty_union give_empty_union(float x) { return (struct empty_union){.a = x, .b = 2 * x}; }
struct no_elements give_no_elements(float x) { return (struct no_elements){x, 2 * x}; }
