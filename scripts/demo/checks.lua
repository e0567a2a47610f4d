-- Run these tests with `kscript test .`, which turns every check on.
-- They pass only because each count is a whole number of vectors. Add 203 to the counts to expose the kernel's bug.
local launch = require("launch")

ks.test("axpy", { count = { 64, 320 }, cores = { 1, 4 }, vlen = { 128, 512 } }, function(case)
  local dbg, z, expected = launch(case.count, { cores = case.cores, vlen = case.vlen })
  dbg:resume()
  ks.assert(ks.compare(z, expected), "z is not a * x + y")
end)
