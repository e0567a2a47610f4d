-- Follows the first wrong element back to the line that stored it. Run it with `kscript hunt.lua`.
local launch = require("launch")
local dbg, z, expected = launch(203, { cores = 4 })
print(ks.hunt("wrong_output", { dbg = dbg, output = z, expected = expected }).text)
