local dbg = ks.load(ks.here("../twice/twice.elf"), { cores = 2 })
local data = dbg:buffer("data", ks.tensor("f32", { 2, 512 }, 1))
dbg:launch("twice", { data, data, 512 })

local starts = {}
dbg:breakpoint("twice.c:11", function(hit)
  starts[#starts + 1] = hit:evaluate("at")
  return hit.core == 1
end)
local stop = dbg:resume()
print(ks.render("{{ stop.func }} stopped on core {{ stop.core }} after {{ starts }}", { stop = stop, starts = starts }))
print(dbg:next().line, ks.json(dbg:evaluate("x[at]@3")))
