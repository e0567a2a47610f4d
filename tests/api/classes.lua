-- C++ names, and values as a person reads them.
local t = require("t")

local dbg = t.load("classes")
dbg:launch("objects", { dbg:input("x", ks.tensor("f32", { 3, 4 }, function(i) return i / 10 end)) })
dbg:resume()
local frame = dbg:frame()
for _, value in ipairs(frame:variables()) do
  t.show(value.name, { value.type, value.kind, value.dtype or "", value:size(), value:format() })
end
for _, text in ipairs({
  "count", "outer::count", "inner::count", "alone", "twice", "both.side", "both.Left::side", "both.Right::top",
  "base->top", "both.made + Both::LIMIT", "(Right *)&both == base", "static_cast<Both *>(base)->own", "(Right)both",
  "reinterpret_cast<Both *>(base) == &both", "objects::calls", "'classes.cpp'::count", "Order::Rows",
  "sizeof(Tile<float, 3>)", "calls++, ++calls", "both.sid", "name[0] == \"a\"",
}) do
  t.attempt(text, function() return dbg:evaluate(text) end)
end
for _, text in ipairs({ "matrix.data", "element", "end", "&both.own", "function", "(int *)8" }) do
  local value = dbg:value(text)
  t.show(text, value:target().text and value:target() or value:format())
end
t.show("address", dbg:address("reals") == dbg:evaluate("&reals"))

dbg:printer("Matrix", function(value)
  return { cells = value:value("*data@rows * columns"), rows = value:evaluate("rows") }
end)
dbg:printer("Tile", function(value) return "a tile of " .. value:evaluate("N") end)
t.show("printed", { dbg:value("matrix"):format(), dbg:value("matrix"):format({ raw = true, width = 20 }) })
t.show("template", { dbg:value("reals"):format(), dbg:value("*x@12"):format({ base = 16, limit = 2 }) })
t.show("complete", { dbg:complete("1 + both.ow"), dbg:complete("ma"), dbg:complete("Both::a", "place") })

dbg:breakpoint("outer::inner::read")
dbg:breakpoint("classes.cpp:31")
dbg:resume()
t.show("in a namespace", { dbg:evaluate("count"), dbg:evaluate("::count") })
t.stop("in a lambda", dbg:resume())
t.show("captures", dbg:evaluate("own + amount + more + made"))
