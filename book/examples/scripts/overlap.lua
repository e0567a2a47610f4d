local function profile(kernel, tiles)
  local dbg = ks.load(ks.here("../../../scripts/kernels/stream.elf"), { cores = 4, profile = true })
  local x = dbg:input("x", ks.tensor("f32", 64 * 1024, 2))
  local z = dbg:output("z", "f32", 64 * 1024)
  dbg:launch(kernel, { x, z, tiles })
  dbg:resume()
  return dbg:profile()
end

print(profile("one_buffer", 16).text .. "\n")

for _, run in ipairs({ { "one_buffer", 16 }, { "two_buffers", 16 }, { "with_the_rest", 11 } }) do
  local it = profile(table.unpack(run))
  print(("%s: %d cycles, %.0f%% overlap"):format(run[1], it.cycles, 100 * it.overlap))
  print("  " .. it.bottleneck.message)
end
