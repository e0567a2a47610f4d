-- Loads the console's commands, which use only the script API and are built into the binary.
-- This module returns two functions: `show` runs an input's Lua and prints its values, and `after` follows each input.

local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local printing = require("kscript.console.print")

require("kscript.console.breakpoints")
require("kscript.console.running")
require("kscript.console.history")
require("kscript.console.inspecting")
require("kscript.console.memory")
require("kscript.dashboard.modules")
require("kscript.dashboard.command")

-- A start-up file adds a dashboard module with `require("kscript.dashboard").module`.
package.loaded["kscript.dashboard"] = { module = dashboard.module }

ks.command({ "help", "h" }, {
  usage = "[TOPIC]",
  help = "List the commands, or explain a command, function or class.",
  run = function(topic) common.say("%s", ks.help(topic)) end,
})

ks.command("apropos", {
  usage = "WORDS",
  help = "Search the commands and the script API.",
  run = function(words)
    local lines = ks.apropos(common.required(words, "apropos WORDS"))
    common.say("%s", #lines > 0 and table.concat(lines, "\n") or ("Nothing mentions `%s`."):format(words))
  end,
})

ks.command({ "q", "quit", "exit" }, { help = "Leave.", run = function() ks.exit() end })

---Runs the Lua that the user typed, and prints the values that it returns.
---@param chunk fun(): ...
---@param input string
local function show(chunk, input)
  local results = table.pack(chunk())
  -- An API call with no result returns nil, which is not worth printing.
  if results.n == 1 and results[1] == nil and input:find("%)%s*$") then return end
  for index = 1, results.n do results[index] = printing.result(results[index]) end
  if results.n > 0 then common.say("%s", table.concat(results, "\t", 1, results.n)) end
end

return { show = show, after = dashboard.refresh }
