-- Prints the same on the simulator and, given an address, on a target that runs the same ELF.
local elf, address = ks.here("../kernels/crew.elf"), ks.args()[1]
local dbg = address and ks.attach(address, elf) or ks.load(elf, { cores = 4 })

local function show(stop) print(stop.reason, stop.core, stop.func, stop.line) end

local point = dbg:breakpoint("square", { condition = "sample->index == 11" })
show(dbg:resume())
for _, frame in ipairs(dbg:backtrace()) do print("", frame.func, frame.line) end
print(point.hits, ks.json(dbg:evaluate("*sample")), dbg:evaluate("total"), dbg:backtrace()[2]:evaluate("i"))
print(ks.json(dbg:read("squares", "i32", 12):list()))
for core = 1, 3 do
  dbg:focus(core)
  print(core, dbg:frame().func, dbg:frame().line, dbg:evaluate("id"))
end

dbg:focus(0)
show(dbg:next())
dbg:evaluate("result = 1000")
print(dbg:finish().result)
local watch = dbg:watch("total")
show(dbg:resume())
print(dbg:evaluate("total"))
watch:delete()

local seen = {}
dbg:breakpoint("square", function(hit) seen[#seen + 1] = hit:evaluate("sample->weight") end)
dbg:breakpoint("take_ticket")
show(dbg:resume())
print(ks.json(seen))
show(dbg:next())
show(dbg:next())
print(dbg:evaluate("tickets"))
show(dbg:resume())
show(dbg:next())
show(dbg:next())
print(dbg:evaluate("total"))
