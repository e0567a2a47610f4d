-- Watches the word beside the one that `cliffs.c` stores to. It is a set-up script.
dbg:watch("words[0]")
