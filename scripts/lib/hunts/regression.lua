-- Runs a good and a bad build, and finds the first stored value that differs and its cause.

local causes = require("kscript.causes.init")
local common = require("kscript.console.common")
local report = require("kscript.hunts.report")

---Only these kinds of result are compared. A pointer, or a struct that may hold one, can differ between correct builds.
local COMPARABLE = { number = true, boolean = true, enum = true }

---Returns a finished run's exit code and result, each as text that can be compared.
---@param dbg table
---@param stop table
---@return table<string, string>
local function ending(dbg, stop)
  local returned = dbg:returned()
  return {
    ["exit code"] = ks.json(stop.exit_code),
    result = returned and COMPARABLE[returned.kind] and ks.json(stop.result) or "null",
  }
end

---Returns whether the two runs have different exit codes or results, and adds the first difference to the report.
---@param out Report
---@param endings table<"good"|"bad", table<string, string>>
---@return boolean
local function ends_differently(out, endings)
  for _, part in ipairs({ "exit code", "result" }) do
    if endings.bad[part] ~= endings.good[part] then
      out:say("The %s is %s, where the good run's is %s.", part, endings.bad[part], endings.good[part])
      return true
    end
  end
  return false
end

---@param options table
---@return table
local function run(options)
  local out = report.new()
  local is_finished = true
  local endings = {}
  for _, name in ipairs({ "good", "bad" }) do
    options[name]:copy_on_write() -- Neither run may change the files that the other reads.
    local stop = report.finish(options[name])
    if stop.reason ~= "done" then
      out:say("The %s run did not finish: %s", name, stop.message)
      is_finished = false
    end
    endings[name] = ending(options[name], stop)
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
  local differs = is_finished and ends_differently(out, endings)
  -- If there are buffers, what is printed is usually just a log, which may differ between correct builds.
  if is_finished and paired == 0 and report.printed(options.bad) ~= report.printed(options.good) then
    out:say("The builds print different lines.")
    differs = true
  end
  -- Correct builds may use their variables differently. So if there are buffers, they alone decide whether the builds
  -- differ, and the variables only show where the difference began.
  local found = {}
  if paired > 0 and not options.bad:first_difference(options.good, { variables = false }) then
    out:say("Both builds store the same values in their buffers.")
  else
    local suspected, shortfall = causes.of_difference(options.bad, options.good, {})
    found = out:difference(options.bad, options.good, options.variables)
    if not found.name then out:say("Both builds store the same values in the variables that they share.") end
    found.causes = suspected and out:causes(suspected, shortfall)
  end
  found.causes = found.causes or {}
  found.ok = is_finished and not differs and not found.name
  return out:close(found)
end

---@type Hunt
return { options = { good = "debugger", bad = "debugger", variables = "boolean?" }, run = run }
