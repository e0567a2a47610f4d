// With no arguments, the `else if` is never reached.
int x;
int main(int n, char **v) {
  if (n == 1) {
    x = 1;
  } else if (n == 2) {
    x = 2;
  }
  return 0;
}
