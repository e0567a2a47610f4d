-- Hunts the bug in a sharpening filter, from a wrong pixel back to the line that causes it.
-- Usage: kscript hunt.lua [ELF]
local launch = require("sharpen")
local run = launch(ks.args()[1])

-- The built-in hunt works on any kernel. It leaves the debugger at the store of the first wrong pixel.
local found = ks.hunt("wrong_output", { dbg = run.dbg, output = run.output, expected = run.expected })
print(found.text)

-- This kernel should store a pixel only on the last of its 25 taps. The counter `phase` decides when, so if the store
-- came early, find the line that last set `phase`.
if found.at and found.at.locals.tap ~= 24 then
  local store = run.dbg:origin("phase")[1]
  local source = run.dbg:source(store.file, store.line):match("%S.*")
  print(("The bug: it is stored on tap %d, and not 24, since phase is set to %d at %s:%d:\n    %s"):format(
    found.at.locals.tap, store.value, store.file, store.line, source))
end
