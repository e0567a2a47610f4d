// This is correct. One thread copies and measures a text while another writes the bytes on both sides of it.
#include <pthread.h>
#include <string.h>

_Alignas(8) struct {
  char before[3], text[42], after[3];
} shared = {.text = "forty-one letters of text, then a zero..."};
_Alignas(8) char copy[64];

static void *writer(void *unused) {
  shared.before[2] = shared.after[0] = 1;
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, writer, NULL);
  memcpy(copy, shared.text, sizeof shared.text);
  int is_wrong = strlen(shared.text) != 41 || memcmp(copy, shared.text, sizeof shared.text);
  pthread_join(thread, NULL);
  return is_wrong;
}
