-- Stops before the kernel's first instruction: for `kscript -i debug.lua`, and for an editor.
require("launch")(203, { cores = 4, checks = true })
