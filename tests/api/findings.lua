-- Findings, and what is done about them.
local t = require("t")

local function ready(kernel, options)
  local dbg = t.load("bugs", options)
  dbg:launch(kernel, { dbg:input("x", ks.tensor("f32", 100, 1)), dbg:output("z", "f32", 100), 100, 0 })
  return dbg
end

local dbg = ready("tile_is_read_before_its_wait", { stop_on_finding = true })
local stop = dbg:resume()
t.stop("stops", stop)
t.show("at its own time", stop.finding.time == dbg:time())
t.stop("goes on", dbg:resume())
t.show("finding", dbg:findings()[1])
dbg:allow("dma-race", "tile_is_read_before_its_wait", "it is an example")
t.show("accepted", { #dbg:findings(), dbg:findings({ allowed = true })[1].allowed })
dbg:restart()
t.stop("no stop now", dbg:resume())

dbg = ready("store_lands_in_an_input", { checks = { "race", "numeric" } })
dbg:resume()
t.show("other kinds", #dbg:findings())
t.attempt("no such kind", function() return t.load("bugs", { checks = { "rase" } }) end)

dbg = t.load("bugs", { checks = true })
local x, z = dbg:input("x", ks.tensor("f32", 100, 1)), dbg:output("z", "f32", 100)
dbg:output("later", "f32", 4)
for _, fixed in ipairs({ 0, 1 }) do
  dbg:launch("length_is_rounded_down", { x, z, 100, fixed })
  dbg:resume()
  t.show("unwritten", #dbg:findings())
end
dbg:launch("length_is_rounded_down", { x, dbg:output("rows", "f32", { 2, 3 }, { strides = { 5, 1 } }), 8, 1 })
dbg:resume()
t.show("strided", dbg:findings()[1].message)

for _, in_order in ipairs({ false, true }) do
  dbg = ready("relaxed_flag_orders_nothing", { checks = true, cores = 2, in_order = in_order })
  dbg:resume()
  t.show("relaxed", #dbg:findings())
end
t.show("libraries", #dbg:libraries())
