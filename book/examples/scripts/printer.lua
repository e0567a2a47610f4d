local dbg = ks.load(ks.here("../../../scripts/kernels/add_custom.elf"))
local x = dbg:input("x", ks.tensor("f16", 256, function(i) return i / 4 end))
dbg:launch("add_custom", { x, x, dbg:output("z", "f16", 256), 256 })
dbg:breakpoint("KernelAdd::Compute")
dbg:resume()

-- ANCHOR: printer
dbg:printer("KernelAdd", function(op)
  return { tiles = op:evaluate("tileCount"), x = op:value("xGm[0]@4"), z = op:value("zGm") }
end)
print(dbg:value("*this"):format())
-- ANCHOR_END: printer

-- ANCHOR: command
ks.command("tile", {
  usage = "N",
  help = "Show the start of a tile of x.",
  run = function(text) print(dbg:read("xTiles[" .. text .. "]", "f16", 8)) end,
})
-- ANCHOR_END: command
