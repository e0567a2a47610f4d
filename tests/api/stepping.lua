-- Steps, frames and the focus.
local t = require("t")

local dbg = t.load("calls")
dbg:launch("walk", { 4 })
for _ = 1, 5 do t.stop("step", dbg:step()) end
t.stop("next over recursion", dbg:next())
t.show("locals", dbg:locals())
t.stop("finish", dbg:finish())
for _ = 1, 7 do t.stop("step", dbg:step()) end
for _ = 1, 4 do t.stop("next", dbg:next()) end
local time = dbg:time()
t.show("one instruction", dbg:step_instruction().time - time)
dbg:breakpoint("calls.c:35", { once = true })
dbg:resume()
for _, frame in ipairs(dbg:backtrace()) do t.show("inlined", { frame.func, frame.line, frame:locals() }) end
t.stop("finish inlined", dbg:finish())
dbg:breakpoint("calls.c:45", { once = true })
t.stop("interrupted finish", dbg:finish())
t.stop("step over printf", dbg:step())
t.stop("finish the kernel", dbg:finish())
t.stop("step at the end", dbg:step())

dbg:restart()
dbg:breakpoint("calls.c:29", { once = true })
dbg:resume()
local frames = dbg:backtrace()
for _, frame in ipairs(frames) do t.show("frame", { frame.func, frame.line, frame:evaluate("n") }) end
frames[3]:evaluate("n = 10")
for _ = 1, 4 do t.stop("finish", dbg:finish()) end
t.attempt("stale frame", function() return frames[2]:evaluate("n") end)

local device = t.load("cores", { cores = 3 })
local x = ks.tensor("i32", 12, function(i) return i end)
device:launch("twice", { device:input("x", x), device:output("z", "i32", 12), true })
t.show("focus", { device:focus(), device:focus(1) })
device:breakpoint("cores.c:14", { core = 1, once = true })
for _ = 1, 3 do t.stop("alone", device:next({ alone = true })) end
t.stop("alone", device:finish({ alone = true }))
t.stop("alone at the barrier", device:next({ alone = true }))
t.show("cores", device:cores())
t.show("its tile", device:read("tile", "i32", 4):list())
t.stop("with the others", device:next())
dbg = device
dbg:focus(2)
t.show("another's", { dbg:evaluate("tile"), dbg:cores()[3].state, dbg:backtrace() })
t.attempt("its variable", function() return dbg:evaluate("id") end)
t.attempt("its step", function() return dbg:step() end)
dbg:focus(1)
for _ = 1, 3 do t.stop("to its end", dbg:next()) end
t.attempt("no core", function() return dbg:focus(3) end)
