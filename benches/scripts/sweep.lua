-- A test with 16 cases, by which the benchmark times one worker against two.
ks.test("tiled", { cores = { 4, 16 }, vlen = { 128, 512 }, seed = { 0, 1, 2, 3 } }, function(case)
  case.flags = { "-O2" }
  local dbg, count = ks.load(ks.here("../workloads/kernels/tiled.c"), case), 1 << 18
  local weights, x = dbg:input("weights", ks.tensor("f32", count, 2)), dbg:buffer("x", ks.tensor("f32", count, 3))
  local z = dbg:output("z", "f32", count)
  dbg:launch("tiled", { weights, x, z, count })
  dbg:resume()
  ks.assert(ks.compare(z, ks.tensor("f32", count, 18)))
end)
