// Prints the bytes that it is given.
#include <kscript.h>
KS_KERNEL void echo(int first, int second) { printf("%c%c", first, second); }
