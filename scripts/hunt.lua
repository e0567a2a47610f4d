-- Hunts the bug in a sharpening filter, from a wrong pixel back to the line that causes it.
-- Usage: kscript hunt.lua [ELF]
local run = require("sharpen")(ks.args()[1])

-- This needs to know nothing of the kernel. It leaves the debugger at the store of the first wrong pixel.
local found = ks.hunt("wrong_output", { dbg = run.dbg, output = run.output, expected = run.expected })
print(found.text)

-- The store should wait for the last tap. Who set the counter that let it through?
if found.at and found.at.locals.tap ~= 24 then
  local set = run.dbg:origin("phase")[1]
  print(("The bug: it is stored on tap %d, and not 24, since phase is set to %d at %s:%d:\n    %s"):format(
    found.at.locals.tap, set.value, set.file, set.line, run.dbg:source(set.file, set.line):match("%S.*")))
end
