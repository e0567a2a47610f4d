// With nothing to do, a run is only the start-up of the emulator, the dynamic loader and the C library.
int main(void) { return 0; }
