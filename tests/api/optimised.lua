-- Inlined calls, entry values and tail calls, and what the console is built from.
local t = require("t")

local dbg = t.load("classes_optimised", { source_map = { ["/nowhere"] = "/nowhere/else" } })

local function frames(label)
  for _, frame in ipairs(dbg:backtrace()) do
    local arguments = {}
    for index, value in ipairs(frame:arguments()) do arguments[index] = tostring(value) end
    t.show(label, { frame.index, frame.func, frame.line, frame.column or 0, frame.inlined, frame.tail_call, arguments })
  end
end

dbg:launch("copies", { 3 })
t.show("launched", dbg:launched())
local breakpoint = dbg:breakpoint("classes.cpp:45", { condition = "N == 2", core = 0 })
for _, site in ipairs(breakpoint:sites()) do t.show("site", { site.func, site.line, site.column }) end
t.show("set", { breakpoint.what, breakpoint.condition, breakpoint.cores, breakpoint.once, breakpoint.access or "code" })
t.stop("first copy", dbg:resume())
frames("inlined")
t.show("outer", { dbg:frame(1).func, dbg:evaluate("n") })
t.attempt("no frame", function() return dbg:frame(2) end)
t.stop("other copy", dbg:resume())
t.stop("out", dbg:finish())
breakpoint:delete()

dbg:restart()
dbg:breakpoint("classes.cpp:86", { once = true })
t.stop("before an inlined call", dbg:resume())
local time = dbg:time()
t.stop("into it", dbg:step())
t.show("nothing ran", dbg:time() == time)

dbg:breakpoint("classes.cpp:75")
dbg:resume()
frames("after a tail call")
t.attempt("gone", function() return dbg:backtrace()[2]:evaluate("value") end)
t.stop("finish", dbg:finish())
t.show("returned", dbg:returned():format())
t.show("left", #dbg:breakpoints())
for _, instruction in ipairs(dbg:disassemble("note")) do t.show("note", { instruction.offset, instruction.line }) end

dbg:map_sources(".", "tests/api/moved")
t.show("moved", dbg:source_lines("classes.cpp"))

dbg = t.load("values", { vlen = 128 })
dbg:launch("partial", { dbg:input("x", ks.tensor("f16", 8, function(i) return i end)) })
dbg:resume()
for _, name in ipairs({ "five", "$v16", "$v1", "$v16.u16" }) do
  local value = dbg:value(name)
  t.show(name, { value.type, value:vl() or "no vl", value:absent() or "there", value:format() })
end

ks.command("nothing", { usage = "X", help = "Not here.", repeats = false, run = print, complete = print })
t.show("help", { ks.help("dbg:time"), ks.apropos("TAIL call") })
