-- Loading source, with flags.
local t = require("t")

for _, level in ipairs({ "-O0", "-O2" }) do
  local dbg = ks.load({ "tests/kernels/calls.c", "tests/kernels/cores.c" }, { flags = { level, "-Dwalk=stroll" } })
  dbg:launch("stroll", { 4 })
  t.show(level, { dbg:resume().result, dbg:evaluate("mailbox") })
end
