local dbg = ks.load(ks.here("twice.elf"), { cores = 4 })
local x = dbg:input("x", ks.tensor("f32", { 4, 512 }, function(i) return i + 1 end))
local z = dbg:output("z", "f32", { 4, 512 })
dbg:launch("twice", { x, z, 512 })
print(dbg:resume().message)

local diff = ks.compare(z, ks.tensor("f32", { 4, 512 }, function(i) return 2 * (i + 1) end))
print(diff.mismatches .. " elements are wrong, from element " .. diff.first)

-- What does the loop find in the tile?
dbg:restart()
dbg:breakpoint("twice.c:14", { condition = "i == 0", core = 2, once = true })
print(dbg:resume().message)
print("tile:  ", dbg:read("tile", "f32", 4))
print("x + at:", dbg:read("x + at", "f32", 4))

-- When is its source read?
dbg:watch("x[at]", { access = "read" })
print(dbg:resume().message)
