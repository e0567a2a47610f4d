-- Run these with `kscript test .`. Every check is on. They pass only because no count leaves a tail: add 203.
local launch = require("launch")

ks.test("axpy", { count = { 64, 320 }, cores = { 1, 4 }, vlen = { 128, 512 } }, function(case)
  local dbg, z, expected = launch(case.count, { cores = case.cores, vlen = case.vlen })
  dbg:resume()
  ks.assert(ks.compare(z, expected), "z is not a * x + y")
end)
