// For picolibc, which reaches the host by semihosting.
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char initialised[] = "copied from flash";

int main(int count, char **arguments) {
  char *text = malloc(32), line[32] = "";
  printf("%s %zu %.6f %s\n", strcpy(text, initialised), sizeof(void *), sqrt(2.0), arguments[count - 1]);
  FILE *file = fopen("note.txt", "w");
  fputs("through a file\n", file);
  fclose(file);
  file = fopen("note.txt", "r");
  fseek(file, 8, SEEK_SET);
  printf("%s%d\n", fgets(line, sizeof line, file), !fopen("absent", "r") && errno == ENOENT);
  exit(5);
}
