-- The example kernels' checks. Run them with `kscript test scripts`.

ks.test("add", { cores = { 1, 48 }, vlen = { 128, 1024 }, seed = { 0, 1, 2 } }, function(case)
  local dbg = ks.load(ks.here("kernels/add_custom.elf"), case)
  local shape = { case.cores, 512 }
  local x = dbg:input("x", ks.tensor("f16", shape, function(i) return i % 512 end))
  local y = dbg:input("y", ks.tensor("f16", shape, function(i) return i // 512 end))
  local z = dbg:output("z", "f16", shape)
  dbg:launch("add_custom", { x, y, z, 512 })
  dbg:resume()
  ks.assert(ks.compare(z, ks.tensor("f16", shape, function(i) return i % 512 + i // 512 end)), "z is not x + y")
end)

ks.test("add without an output", function()
  local dbg = ks.load(ks.here("kernels/add_custom.elf"))
  local x = dbg:input("x", ks.tensor("f16", 128, 1))
  dbg:allow("fault", "CopyOut", "z is a null pointer")
  dbg:launch("add_custom", { x, x, 0, 128 })
  ks.snapshot("null output", dbg:resume().message)
end)

-- ANCHOR: budget
ks.test("two buffers stay within their cycles", function()
  local dbg = ks.load(ks.here("kernels/stream.elf"), { cores = 4, profile = { dma_latency = 400 } })
  local x, z = dbg:input("x", ks.tensor("f32", 64 * 1024, 2)), dbg:output("z", "f32", 64 * 1024)
  dbg:launch("two_buffers", { x, z, 16 })
  dbg:resume()
  local profile = dbg:profile()
  ks.assert(profile.cycles <= 21000, profile.text)
end)
-- ANCHOR_END: budget
