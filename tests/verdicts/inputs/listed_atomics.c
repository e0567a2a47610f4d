// Each function has one access of `word`. Those whose names start with `atomic` are listed.
int word;
int atomic_read(void) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }
void atomic_write(void) { __atomic_store_n(&word, 0, __ATOMIC_RELAXED); }
int plain_read(void) { return word; }
int volatile_read(void) { return *(volatile int *)&word; }
int swap(int old) { return __atomic_compare_exchange_n(&word, &old, 3, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); }
