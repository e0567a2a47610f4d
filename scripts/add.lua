-- Launches an f16 add on 48 cores of two types, without running it. Explore it with `kscript -i scripts/add.lua`.

local CORES, BLOCK = 48, 2048

local dbg = ks.load(ks.here("kernels/add_custom.elf"), {
  cores = { { type = "vector", count = 40 }, { type = "matrix", count = 8 } },
})
local x = dbg:input("x", ks.tensor("f16", { CORES, BLOCK }, function(i) return i % BLOCK / 4 end))
local y = dbg:input("y", ks.tensor("f16", { CORES, BLOCK }, function(i) return 1 + i // BLOCK end))
local z = dbg:output("z", "f16", { CORES, BLOCK })
dbg:launch("add_custom", { x, y, z, BLOCK })
