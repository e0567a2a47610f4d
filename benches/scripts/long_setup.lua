-- Launches `workloads/kernels/long.c` with no end.
local state = dbg:buffer("state", ks.tensor("u32", 1 << 16, 1))
dbg:launch("stir_all", { state, dbg:output("first", "u32", 1024), 1 << 16, 1 << 30 })
