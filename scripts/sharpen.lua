-- Makes the inputs and the expected output of kernels/sharpen.c, for hunt.lua and accumulator.lua.
local WIDTH, HEIGHT = 48, 32
-- The weights of the 5x5 filter, in 256ths.
local TAPS = {
  -1, -4, -6, -4, -1,
  -4, -16, -24, -16, -4,
  -6, -24, 476, -26, -6,
  -4, -16, -24, -16, -4,
  -1, -4, -6, -4, -1,
}

-- Returns one pixel of the test image: a checkerboard of 93 and 153, with 0 in the border around it.
local function pixel(y, x)
  if y < 0 or y >= HEIGHT or x < 0 or x >= WIDTH then return 0 end
  return 93 + (y // 8 + x // 8) % 2 * 60
end

-- Computes the pixel that the kernel should give at a flat index.
local function sharpened(index)
  local y, x = index // WIDTH, index % WIDTH
  local sum = 0
  for tap = 0, 24 do
    local row, column = tap // 5 - 2, tap % 5 - 2
    sum = sum + TAPS[tap + 1] * pixel(y + row, x + column)
  end
  return math.min(255, (math.max(0, sum) + 128) // 256)
end

-- Launches the filter on four cores. Returns the debugger, the output buffer and the expected output.
return function(elf)
  local dbg = ks.load(elf or ks.here("kernels/sharpen.elf"), { cores = 4 })
  -- The image has a border of two pixels on each side.
  local image = ks.tensor("u8", { HEIGHT + 4, WIDTH + 4 }, function(i)
    return pixel(i // (WIDTH + 4) - 2, i % (WIDTH + 4) - 2)
  end)
  local result = dbg:output("result", "u8", { HEIGHT, WIDTH })
  local weights = dbg:input("weights", ks.tensor("i16", { 25 }, TAPS))
  dbg:launch("sharpen", { dbg:input("image", image), weights, result, WIDTH, HEIGHT })
  return { dbg = dbg, output = result, expected = ks.tensor("u8", { HEIGHT, WIDTH }, sharpened) }
end
