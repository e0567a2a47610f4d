-- The calls for tests, outside the runner.
local t = require("t")

t.attempt("no test here", function() return ks.test("case", function() end) end)
ks.snapshot("stored", { lanes = { 1, 2 } })
t.attempt("differs", function() return ks.snapshot("stored", { lanes = { 1, 3 } }) end)
local dbg = t.load("faults")
dbg:allow("fault", "*", "it is only a test")
t.attempt("no such kind", function() return dbg:allow("falt", "*", "why") end)
t.attempt("no such place", function() return dbg:allow("fault", "fault.c:3", "why") end)
t.attempt("no reason", function() return dbg:allow("fault", "faults.c", " ") end)
