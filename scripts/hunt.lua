-- Hunts the bug in a sharpening filter, from a wrong pixel back to the line that causes it.
-- Usage: kscript hunt.lua [ELF]
local WIDTH, HEIGHT = 48, 32
local TAPS = {
  -1, -4, -6, -4, -1,
  -4, -16, -24, -16, -4,
  -6, -24, 476, -26, -6,
  -4, -16, -24, -16, -4,
  -1, -4, -6, -4, -1,
}

-- A checkerboard with 93 at the top left, and 0 in the border.
local function pixel(y, x)
  if y < 0 or y >= HEIGHT or x < 0 or x >= WIDTH then return 0 end
  return 93 + (y // 8 + x // 8) % 2 * 60
end

local function under(tap, y, x) return pixel(y + tap // 5 - 2, x + tap % 5 - 2) end

local function full_sum(y, x)
  local sum = 0
  for tap = 0, 24 do sum = sum + TAPS[tap + 1] * under(tap, y, x) end
  return sum
end

local dbg = ks.load(ks.args()[1] or ks.here("kernels/sharpen.elf"), { cores = 4 })
local image = ks.tensor("u8", { HEIGHT + 4, WIDTH + 4 }, function(i)
  return pixel(i // (WIDTH + 4) - 2, i % (WIDTH + 4) - 2)
end)
local result = dbg:output("result", "u8", { HEIGHT, WIDTH })
local weights = dbg:input("weights", ks.tensor("i16", { 25 }, TAPS))
dbg:launch("sharpen", { dbg:input("image", image), weights, result, WIDTH, HEIGHT })

local function resume_to(reason)
  local stop = dbg:resume()
  ks.assert(stop.reason == reason, stop.message)
  return stop
end

local function say(text, ...) print(text:format(...)) end

local function show(place)
  say("    %s:%d: %s", place.file, place.line, dbg:source(place.file, place.line):match("%S.*"))
end

-- 1. Compare with a reference, and take the first wrong pixel.
resume_to("done")
local expected = ks.tensor("u8", { HEIGHT, WIDTH }, function(i)
  return math.min(255, (math.max(0, full_sum(i // WIDTH, i % WIDTH)) + 128) // 256)
end)
local diff = ks.compare(result, expected)
if diff.ok then return say("The output is right: all %d pixels match the reference.", expected.count) end
local y, x = diff.first // WIDTH, diff.first % WIDTH
say("%d of %d pixels are wrong. The first, at row %d, column %d, is %d and should be %d.",
  diff.mismatches, expected.count, y, x, result:read():get(diff.first), expected:get(diff.first))

-- 2. Run again to the call that computes it. Did its inputs reach local memory?
local ours = ("y == %d && x <= %d && %d < x + vl"):format(y, x, x)
dbg:restart()
dbg:breakpoint("filter", { condition = ours, once = true })
local core = resume_to("breakpoint").core
local lane = x - dbg:evaluate("x")
for tap = 0, 24 do
  local arrived = dbg:evaluate(("in_tile[y %% BAND + %d][%d]"):format(tap // 5, x + tap % 5))
  if arrived ~= under(tap, y, x) or dbg:evaluate("taps[" .. tap .. "]") ~= TAPS[tap + 1] then
    return say("The inputs of tap %d did not reach core %d's local memory: look at the transfers.", tap, core)
  end
end
say("Core %d computes it in lane %d. Its 25 pixels and 25 taps reached local memory intact.", core, lane)

-- 3. Follow its accumulator through the taps, and see who sets the counter and when the store fires.
local sums, store = {}, nil
dbg:breakpoint("sharpen.c:31", { condition = ours, on_hit = function(hit)
  sums[#sums + 1] = hit:evaluate("sum[" .. lane .. "]")
end })
dbg:watch(("out_tile[y %% BAND][%d]"):format(x), { core = core, condition = ours, on_hit = function(hit)
  store = { file = hit.file, line = hit.line, locals = hit:locals() }
end })
dbg:watch("phase", { once = true })
local start = resume_to("watchpoint")
local first_phase = dbg:evaluate("phase")
resume_to("done")

say("Its accumulator after each tap:\n    %s", table.concat(sums, " "))
local right = full_sum(y, x)
if sums[#sums] ~= right then return say("The sum should end at %d: look at the arithmetic.", right) end
if not store then return say("The sum is right, but it is never stored.") end
say("The sum ends right, at %d. The store fires on tap %d of 0 to 24, with the sum at %d and phase at %d:",
  sums[#sums], store.locals.tap, store.locals.sum[lane + 1], store.locals.phase)
show(store)
if store.locals.tap == 24 then return say("That is the right tap: look at the rounding and the transfer out.") end
say("The bug: phase starts at %d. It must start at 1, to wrap to 0 on the last tap:", first_phase)
show(start)
