-- Passes a buffer through the cores by DMA, and compares the output. Arguments: CORES MIB.
local cores, size = tonumber(ks.args()[1]), tonumber(ks.args()[2])
local dbg, count = ks.load(ks.here("../../scripts/kernels/stream.elf"), { cores = cores }), size << 18
local z = dbg:output("z", "f32", count)
dbg:launch("two_buffers", { dbg:input("x", ks.tensor("f32", count, 2)), z, count // 1024 // cores })
print(dbg:resume().reason, ks.compare(z, ks.tensor("f32", count, 10)).ok)
