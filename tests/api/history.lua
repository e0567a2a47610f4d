local t = require("t")

local dbg = t.load("wrong", { cores = 4, history_memory = 1000000 })
local x = dbg:input("x", ks.tensor("f32", 192, function(i) return i end))
local buffer = dbg:output("z", "f32", { 12, 16 })
dbg:launch("wrong_index", { x, buffer, 192 })
t.stop("nothing behind", dbg:reverse_resume())
t.stop("beyond the frontier", dbg:seek(60))
local last = dbg:seek(1000000).time
t.show("times", { dbg:time(), dbg:frontier(), dbg:launched().time })
t.show("writers", { buffer:writers():get(0), buffer:writers():get({ 3, 15 }), dbg:outputs()[1].name })
t.show("listed", ks.compare(ks.tensor("u8", 4, { 1, 0, 1, 1 }), ks.tensor("u8", 4), { list = 2 }).indices)

local steps = dbg:origin(buffer, { 1, 15 })
for _, step in ipairs(steps) do
  t.show(step.kind, { step.core, step.func, step.file, step.line, step.time, step.name, step.space, step.value })
  t.show("  by", { step.instruction, step.variable or "", step.index or -1, step.landed ~= nil, step.address ~= nil })
end
local step = steps[3]
for _, chain in ipairs(step:operands()) do print(tostring(chain[1]) .. " ... " .. tostring(chain[#chain])) end
t.show("unmoved", dbg:time() == last)
t.show("by name", { dbg:origin("z[1][15]")[1].time, dbg:origin("z[31]")[1].time })
t.stop("at the transfer", dbg:seek(steps[1].time + 1))
t.show("in flight", dbg:transfers())
t.stop("at the store", dbg:seek(steps[2].time))
t.show("of a variable", { dbg:origin("i")[1].line, dbg:origin(dbg:value("n"))[2].kind, dbg:origin("$fa5")[1].kind })
t.stop("back an instruction", dbg:reverse_step_instruction())
t.stop("back a line", dbg:reverse_next())
t.stop("back again", dbg:reverse_step())
t.stop("out of the kernel", dbg:reverse_finish())

dbg:seek(last)
local seen = {}
local point = dbg:breakpoint("send", { core = 1, on_hit = function(hit)
  seen[#seen + 1] = hit:evaluate("to - (float *)" .. buffer.address)
  return #seen == 2
end })
t.stop("callbacks backwards", dbg:reverse_resume())
t.show("seen", { seen, point.hits })
t.stop("to the call", dbg:reverse_finish())

t.attempt("no index", function() return dbg:origin(buffer) end)
t.attempt("outside", function() return dbg:origin(buffer, 192) end)
t.attempt("an array", function() return dbg:origin("out") end)
t.attempt("a sum", function() return dbg:origin("n + 1") end)
t.attempt("an assignment", function() return dbg:origin("n = 1") end)
t.attempt("itself", function() return dbg:first_difference(dbg) end)
t.attempt("a negative time", function() return dbg:seek(-1) end)

local fixed = t.load("wrong_fixed", { cores = 4, interpret = true })
fixed:launch("wrong_index", { fixed:input("x", x:read()), fixed:output("z", "f32", 192), 192 })
fixed:resume()
dbg:seek(last)
local difference = dbg:first_difference(fixed, { variables = false })
t.show("difference", { difference.ours[1].name, difference.ours[1].value, difference.theirs[1].value })
