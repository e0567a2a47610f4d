-- Watchpoints on globals, stacks, buffers and local memory.
local t = require("t")

local dbg = t.load("calls")
dbg:launch("walk", { 3 })
local written = dbg:watch("total", { condition = "total > 7", ignore = 1 })
local stop = dbg:resume()
t.stop("write", stop)
t.show("access", { stop.access.kind, stop.access.size, stop.access.address == written.addresses[1], written.hits })
t.show("after it", dbg:evaluate("total"))
written:delete()
dbg:watch(dbg:evaluate("&table[3]"), { size = 4, access = "read", once = true })
t.show("read", { dbg:resume().access.kind, dbg:evaluate("i") })
dbg:watch("sum", { access = "any", on_hit = function(hit) t.show("any", { hit.line, hit:evaluate("sum") }) end })
t.stop("end", dbg:resume())

dbg = t.load("calls")
dbg:launch("walk", { 3 })
dbg:breakpoint("factorial", { condition = "n == 2", once = true })
dbg:resume()
local rest = dbg:watch("rest")
t.stop("this call's variable", dbg:resume())
t.show("locals", dbg:locals())
t.show("not once it has returned", { dbg:resume().reason, rest.hits })
t.attempt("no memory", function() return dbg:watch("total + 1") end)
t.attempt("no size", function() return dbg:watch(4096) end)
t.attempt("bad condition", function() return dbg:watch("total", { condition = "total >" }) end)

local device = t.load("cores", { cores = 2 })
local x = device:input("x", ks.tensor("i32", 8, function(i) return i end))
local z = device:output("z", "i32", 8)
device:launch("twice", { x, z, true })
device:watch(x, { access = "read", once = true })
local tile = device:watch("tile[0]")
device:watch(z, { core = 1 })
for _ = 1, 7 do
  stop = device:resume()
  t.stop("transfer", stop)
  if stop.reason == "watchpoint" then
    t.show("  saw", { stop.access.dma, stop.access.line, stop.access.size, device:evaluate("tile[0]") })
  end
end
t.show("an unchanged value counts", tile.hits)
