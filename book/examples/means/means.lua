local dbg = ks.load(ks.here(ks.args()[1] or "means.elf"), { cores = 2 })
local x = dbg:input("x", ks.tensor("f32", { 4, 10 }, function(i) return i end))
local z = dbg:output("z", "f32", 4)
dbg:launch("means", { x, z, 4, 10 })

local expected = ks.tensor("f32", 4, function(row) return 10 * row + 4.5 end)
print(ks.hunt("wrong_output", { dbg = dbg, output = z, expected = expected }).text)
