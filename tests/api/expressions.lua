-- Evaluates each argument, and then looks at values lazily.
local t = require("t")

local dbg = t.load("values")
dbg:launch("scalars", { 3 })
t.stop("stop", dbg:resume())
for _, text in ipairs(ks.args()) do t.attempt(text, function() return dbg:evaluate(text) end) end

for _, text in ipairs({ "head.id", "scratch", "matrix", "bits.low", "$a7 * 0", "colour", "p[0]@2", "half + 1" }) do
  local value = dbg:value(text)
  t.show(value.name, { value.type, value.space or "none", value:get() })
end
local value = dbg:value("head")
t.show("address", { value.address == dbg:evaluate("&head"), dbg:value("$sp").space })
for _, child in ipairs(value:children()) do t.show("child", { child.name, child.type }) end
t.show("pointee", value:children()[2]:children()[1]:children()[1]:get())
dbg:write("&grid[1]", ks.tensor("i16", 2, { -1, -2 }))
t.show("written", { dbg:read("grid", "i16", { 2, 3 }), dbg:read("p", "i32", 3):list() })
local stack = dbg:value("small")
dbg:resume()
t.show("a global outlives the stop", value:children()[1]:get())
t.attempt("a local does not", function() return stack:get() end)
