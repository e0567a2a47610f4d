-- Mistakes that must not pass silently.
local function try(attempt)
  local ok, why = pcall(attempt)
  print(ok and "passed" or why:gsub("^.-:%d+: ", ""):match("[^\n]*"))
end
local dbg = ks.load("scripts/kernels/sharpen.elf")
local image, result = dbg:input("image", ks.tensor("u8", { 5, 8 }, 9)), dbg:output("result", "u8", { 1, 4 })
local args = { image, dbg:input("weights", ks.tensor("i16", { 25 }, 1)), result, 4, 1 }
dbg:launch("sharpen", args)
try(function() dbg:watch("width") end)
try(function() dbg:breakpoint("sharpen.c:31", { condition = "sum > 1000" }) end)
try(function() dbg:read(result, "u8", 5) end)
try(function() ks.assert(ks.compare(result, ks.tensor("u8", { 4 }, 1)), "differs") end)

-- An error in one callback costs no other breakpoint its hit.
local failing = dbg:breakpoint("filter", function() error("failed", 0) end)
local other = dbg:breakpoint("filter")
try(function() dbg:resume() end)
print(("%s %d %d"):format(dbg:resume().reason, failing.hits, other.hits))
try(function() dbg:read("y", "i32", 1) end)

dbg:watch(result, function(frame) print(("%d %s"):format(frame.access.size, frame.access.dma)) end)
dbg:resume()

-- A function whose saved return address was overwritten with -1 has not returned.
failing:delete()
dbg:restart()
dbg:launch("sharpen", args)
dbg:resume()
dbg:evaluate("((long *)$s0)[-1] = -1")
print(dbg:resume().reason)
