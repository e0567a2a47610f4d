-- Launches the kernel and stops before its first instruction. Use it with `kscript -i debug.lua`, or from an editor.
local launch = require("launch")
launch(203, { cores = 4, checks = true })
