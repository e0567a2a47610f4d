-- Runs a billion instructions, and with `explore` then times going back. Arguments: ELEMENTS HISTORY_MEMORY [explore].
local count, memory, explore = table.unpack(ks.args())
count = tonumber(count)
local dbg = ks.load(ks.here("../workloads/kernels/long.c"),
  { cores = 8, flags = { "-O2" }, history_memory = tonumber(memory) })
local first = dbg:output("first", "u32", 1024)
local state = dbg:buffer("state", ks.tensor("u32", count, 1))
dbg:launch("stir_all", { state, first, count, 1 << 30 })

local function seconds(work, ...)
  local start = os.clock()
  work(...)
  return os.clock() - start
end

local run = seconds(dbg.seek, dbg, 1000000000)
print("ran " .. dbg:time())
if not explore then return end

local step, seek = 0, 0
for _ = 1, 20 do step = math.max(step, seconds(dbg.reverse_step, dbg), seconds(dbg.reverse_next, dbg)) end
for _ = 1, 50 do seek = math.max(seek, seconds(dbg.seek, dbg, math.random(dbg:frontier()))) end
dbg:seek(dbg:frontier())
local origin = seconds(dbg.origin, dbg, first, 5)
-- One element was written at the start of the run, and the other depends on all of it.
local explain = math.max(seconds(dbg.explain, dbg, first, 5, 0), seconds(dbg.explain, dbg, state, 1000, 0))
print(("%8.2f s%8.0f ms%8.3f%8.2f%8.2f"):format(run, step * 1e3, seek / run, origin / run, explain / run))
