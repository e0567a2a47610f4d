-- What lies outside the device sees each thing once, however often the past is replayed.
local folder = ks.args()[1]
local function written() return io.open(folder .. "/log"):read("a") end

local dbg = ks.load("tests/kernels/diary.elf", { mounts = { ["/out"] = folder }, stdin = "abc", checks = true })
dbg:launch("diary", { 0 })
local calls = 0
local point = dbg:breakpoint("note", function(hit)
  calls = calls + 1
  hit:evaluate("total += 100")
end)
local first = dbg:resume()
assert(first.result == 300 + 97 + 98 + 99 and written() == "abc" and dbg:stdout() == "a\nb\nc\n")

assert(dbg:seek(0).reason == "start" and dbg:stdout() == "" and calls == 3)
assert(dbg:seek(first.time).reason == "done" and calls == 3)
assert(dbg:reverse_resume().reason == "start" and calls == 6)
-- A callback that writes what it wrote before changes nothing.
assert(dbg:resume().result == first.result and calls == 9 and written() == "abc" and #dbg:findings() == 0)
point:delete()

-- The past of one launch, seen from the next.
dbg:launch("diary", { 1 })
local last = dbg:resume().time
dbg:breakpoint("note", { condition = "letter == 'b'", once = true })
dbg:seek(1)
local stop = dbg:resume()
assert(stop.reason == "breakpoint" and dbg:launched().time == 0 and dbg:frontier() == last)
assert(dbg:resume().time == first.time and dbg:resume().reason == "done")
assert(dbg:seek(first.time).reason == "start" and dbg:launched().time == first.time)
assert(not pcall(dbg.write, dbg, 8, ks.tensor("u8", 1)) and dbg:frontier() == last, "a refused write drops nothing")

-- The file that the dropped future closed is still open.
local late = dbg:input("late", ks.tensor("u8", 2, 7))
dbg:resume()
local step = dbg:origin("total")[2]
dbg:seek(stop.time)
dbg:evaluate("letter = 'B'")
assert(dbg:frontier() == stop.time and late:read():get(1) == 7 and not pcall(step.operands, step))
assert(dbg:resume().result == 200 + 97 + 66 + 99 and written() == "abcBc" and dbg:stdout() == "a\nB\nc\n")
print(first.time, last, stop.time)
