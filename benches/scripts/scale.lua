-- Runs `tiled.c` over three buffers, and prints the count of findings. Arguments: CORES ELEMENTS true|false (checks).
local cores, count, checks = table.unpack(ks.args())
count = tonumber(count)
local options = { cores = tonumber(cores), checks = checks == "true", flags = { "-O2" } }
local dbg = ks.load(ks.here("../workloads/kernels/tiled.c"), options)
local weights, x = dbg:buffer("weights", ks.tensor("f32", count, 2)), dbg:buffer("x", ks.tensor("f32", count, 3))
dbg:launch("tiled", { weights, x, dbg:output("z", "f32", count), count })
print(dbg:resume().reason .. " " .. #dbg:findings())
