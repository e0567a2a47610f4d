-- Cases that fail with every kind of detail that a report can have.
ks.test("race", { allows = { false, true } }, function(case)
  local dbg = ks.load("tests/kernels/mix.elf", { cores = 2 })
  if case.allows then dbg:allow("race", "mix", "it is meant") end
  dbg:launch("mix", { dbg:buffer("data", ks.tensor("f32", 96, 1)), 1 })
  dbg:resume()
  ks.assert(ks.compare(ks.tensor("u8", 4, 1), ks.tensor("u8", 4, 2)))
end)
