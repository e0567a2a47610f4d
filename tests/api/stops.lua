-- The stops that a kernel causes, its output, and the device's options.
local t = require("t")

local dbg = t.load("cores", { cores = 4 })
dbg:launch("relay", { 1 })
t.stop("flags", dbg:resume())
t.show("output", { dbg:stdout(), dbg:stderr() })
dbg:launch("relay", { 0 })
t.stop("no signal", dbg:resume())
t.show("cores", dbg:cores())

dbg = t.load("cores", { cores = 2 })
dbg:launch("report", { 1 })
t.stop("swbrk", dbg:resume())
for _, tensor in ipairs(dbg:dumps()) do
  t.show(tensor.label, { tensor.core, tensor.time < dbg:time(), tensor.dtype, tensor:list() })
end
for _ = 1, 2 do t.stop("assert", dbg:resume()) end
dbg:launch("report", { 2 })
t.stop("a launch after it", dbg:resume())
t.stop("next from swbrk", dbg:next())

dbg = t.load("faults", { budget = 1000 })
dbg:launch("spin")
for _ = 1, 2 do t.show("budget", { dbg:resume().message, dbg:time() }) end

local twice = function(options, waits)
  local device = t.load("cores", options)
  local z = device:output("z", "i32", 4)
  device:launch("twice", { device:input("x", ks.tensor("i32", 4, { 1, 2, 3, 4 })), z, waits })
  return { device:resume().message, ks.compare(z, ks.tensor("i32", 4, { 2, 4, 6, 8 })).mismatches }
end
t.show("with the wait", twice({ local_memory = 4096, dma_alignment = 16 }, true))
t.show("without it", twice({ seed = 0 }, false))
t.show("misaligned", twice({ dma_alignment = 32 }, true))
t.attempt("too little local memory", function() return twice({ local_memory = 8 }, true) end)
t.attempt("flags for an ELF", function() return twice({ flags = { "-O2" } }, true) end)

local order = function(seed)
  local device = t.load("cores", { cores = 4, seed = seed })
  device:launch("race")
  device:resume()
  return ks.json(device:evaluate("order"))
end
t.show("seeds", { order(0), order(1) == order(1), order(1) ~= order(0) })
