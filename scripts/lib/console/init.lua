-- The console's commands, each a thin use of the script API. They are built into the binary.
-- This module gives the function that runs an input's Lua and prints its values, and the one that follows each input.

local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local printing = require("kscript.console.print")

require("kscript.console.breakpoints")
require("kscript.console.running")
require("kscript.console.history")
require("kscript.console.looking")
require("kscript.console.memory")
require("kscript.dashboard.modules")
require("kscript.dashboard.command")

-- What a user's own module needs.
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

---@param chunk fun(): ...
---@param input string
local function show(chunk, input)
  local results = table.pack(chunk())
  -- The API's calls give nil where they have nothing to give.
  if results.n == 1 and results[1] == nil and input:find("%)%s*$") then return end
  for index = 1, results.n do results[index] = printing.result(results[index]) end
  if results.n > 0 then common.say("%s", table.concat(results, "\t", 1, results.n)) end
end

return { show = show, after = dashboard.refresh }
