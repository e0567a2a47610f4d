-- Profiles, and the timing model's parameters.
local t = require("t")

local timing = {
  scalar_cycles = 2, global_latency = 3, vector_lanes = 8, vector_startup = 0, strided_lanes = 2, dma_latency = 50,
  dma_bandwidth = 8, dma_core_bandwidth = 4, sync_latency = 5, weights = { lui = 2 },
}
local dbg = t.load("paper", { profile = timing })
t.show("before a launch", dbg:profile().text)
dbg:launch("marked", { dbg:output("x", "u8", 16) })
dbg:resume()
local profile = dbg:profile()
print(profile.text)
for _, part in ipairs({ "timing", "bottleneck", "launches", "cores", "functions", "stacks", "ranges" }) do
  t.show(part, profile[part])
end
t.show("first", { profile.lines[1], profile.code[1] })
dbg:seek(20)
t.show("in the past", { dbg:profile().instructions, dbg:time() })

for _, wrong in ipairs({ 1, { lanes = 1 }, { dma_bandwidth = 0 }, { weights = { div = "slow" } } }) do
  t.attempt("timing", function() return t.load("paper", { profile = wrong }) end)
end
