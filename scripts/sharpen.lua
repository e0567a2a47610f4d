-- The inputs and the reference of kernels/sharpen.c, for hunt.lua and accumulator.lua.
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

local function sharpened(i)
  local sum = 0
  for tap = 0, 24 do sum = sum + TAPS[tap + 1] * pixel(i // WIDTH + tap // 5 - 2, i % WIDTH + tap % 5 - 2) end
  return math.min(255, (math.max(0, sum) + 128) // 256)
end

-- Launches the filter on four cores.
return function(elf)
  local dbg = ks.load(elf or ks.here("kernels/sharpen.elf"), { cores = 4 })
  local image = ks.tensor("u8", { HEIGHT + 4, WIDTH + 4 }, function(i)
    return pixel(i // (WIDTH + 4) - 2, i % (WIDTH + 4) - 2)
  end)
  local result = dbg:output("result", "u8", { HEIGHT, WIDTH })
  local weights = dbg:input("weights", ks.tensor("i16", { 25 }, TAPS))
  dbg:launch("sharpen", { dbg:input("image", image), weights, result, WIDTH, HEIGHT })
  return { dbg = dbg, output = result, expected = ks.tensor("u8", { HEIGHT, WIDTH }, sharpened) }
end
