-- Runs a good and a bad build, and finds the first stored value that differs.

local common = require("kscript.console.common")
local report = require("kscript.hunts.report")

---@param options table
---@return table
local function run(options)
  local out, is_finished = report.new(), true
  for _, name in ipairs({ "good", "bad" }) do
    options[name]:copy_on_write() -- Neither run may change the files that the other reads.
    local stop = report.finish(options[name])
    if stop.reason ~= "done" then
      out:say("The %s run did not finish: %s", name, stop.message)
      is_finished = false
    end
  end
  local sizes, paired = {}, 0
  for _, output in ipairs(options.good:outputs()) do sizes[output.name] = ks.json({ output.dtype, output.shape }) end
  for _, output in ipairs(options.bad:outputs()) do
    if sizes[output.name] == ks.json({ output.dtype, output.shape }) then
      paired = paired + 1
    else
      common.fail("the good run has no buffer `%s` of that dtype and shape to compare with", output.name)
    end
  end
  -- Right builds may use their variables differently, so those only tell where a difference began.
  local found = {}
  if paired > 0 and not options.bad:first_difference(options.good, { variables = false }) then
    out:say("Both builds store the same values in their buffers.")
  else
    found = out:difference(options.bad, options.good, options.variables)
    if not found.name then out:say("Both builds store the same values in the variables that they share.") end
  end
  found.ok = is_finished and not found.name
  return out:close(found)
end

---@type Hunt
return { options = { good = "debugger", bad = "debugger", variables = "boolean?" }, run = run }
