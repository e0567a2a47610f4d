-- Runs a good and a bad build, and finds the first stored value that differs.

local report = require("kscript.hunts.report")

---@param options table
---@return table
local function run(options)
  local out, is_finished = report.new(), true
  for _, name in ipairs({ "good", "bad" }) do
    local stop = report.finish(options[name])
    if stop.reason ~= "done" then
      out:say("The %s run did not finish: %s", name, stop.message)
      is_finished = false
    end
  end
  local found = out:difference(options.bad, options.good, options.variables)
  if not found.name then out:say("Both builds store the same values in the buffers and variables that they share.") end
  found.ok = is_finished and not found.name
  return out:close(found)
end

---@type Hunt
return { options = { good = "debugger", bad = "debugger", variables = "boolean?" }, run = run }
