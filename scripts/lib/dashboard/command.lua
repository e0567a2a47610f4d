-- The `dashboard` command.

local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local say, fail = common.say, common.fail

---A whole-number style, such as `width` or `height`, may be at most this.
local MAX_NUMBER = 10000

---Returns a table's keys, sorted.
---@param map table<string, any>
---@return string[]
local function keys(map)
  local names = {}
  for name in pairs(map) do names[#names + 1] = name end
  table.sort(names)
  return names
end

---Returns the modules' names, in the layout's order.
---@param mark_hidden boolean? Whether to put a `!` before the name of each hidden module.
---@return string[]
local function names(mark_hidden)
  local all = {}
  for index, module in ipairs(dashboard.modules) do
    all[index] = (mark_hidden and module.hidden and "!" or "") .. module.name
  end
  return all
end

---Returns the module with this name, or fails.
---@param name string
---@return DashboardModule
local function named(name)
  return dashboard.find(name)
    or fail("the dashboard has no module `%s`: they are %s", name, table.concat(names(), ", "))
end

---Parses `on` or `off`.
---@param text string
---@return boolean
local function switch(text)
  local value = ({ on = true, ["true"] = true, off = false, ["false"] = false })[text:lower()]
  if value == nil then fail("expected `on` or `off`, but got `%s`", text) end
  return value
end

---Formats a style's value as the user would type it.
---@param value integer|string|boolean
---@return string
local function written(value)
  if value == true then return "on" end
  if value == false then return "off" end
  if value == "" then return '""' end
  return tostring(value)
end

---@param text string
---@return string
local function unquoted(text) return text:match('^"(.*)"$') or text:match("^'(.*)'$") or text end

---Handles `-style [NAME [VALUE]]`. It prints styles if no value is given. A new value takes the old one's type.
---@param style table
---@param text string
---@return boolean? is_changed
local function set_style(style, text)
  local name, value = text:match("^(%S*)%s*(.*)$")
  if name ~= "" and style[name] == nil then
    fail("there is no style `%s`: they are %s", name, table.concat(keys(style), ", "))
  end
  if value == "" then
    for _, key in ipairs(name == "" and keys(style) or { name }) do say("%s %s", key, written(style[key])) end
    return
  end
  if math.type(style[name]) == "float" then
    style[name] = (tonumber(value) or fail("expected a number, but got `%s`", value)) + 0.0
  elseif type(style[name]) == "number" then
    if common.count(value) > MAX_NUMBER then fail("`%s` is at most %d", name, MAX_NUMBER) end
    style[name] = common.count(value)
  elseif type(style[name]) == "boolean" then
    style[name] = switch(value)
  else
    style[name] = unquoted(value)
  end
  return true
end

---Removes a path's quotes, and expands a leading `~/`.
---@param text string
---@return string
local function path(text)
  return (unquoted(text):gsub("^~/", function() return (os.getenv("HOME") or "~") .. "/" end))
end

---Handles `-output [FILE]` for the dashboard or for one module. It checks first that the file can be written.
---@param owner table
---@param text string
---@return boolean
local function set_output(owner, text)
  local file, why = io.open(text == "" and "/dev/null" or path(text), "a")
  if not file then fail("cannot write the dashboard: %s", why) end
  file:close()
  owner.output = text ~= "" and path(text) or nil
  return true
end

---Handles `-layout [MODULES]`. The modules that the list leaves out are hidden, and go to the end of the order.
---@param text string
---@return boolean?
local function set_layout(text)
  if text == "" then
    local rows = {}
    for index, module in ipairs(dashboard.modules) do
      rows[index] = { module.name, module.hidden and "hidden" or module.output or "shown", module.help or "" }
    end
    return common.table(rows)
  end
  local order, is_hidden = {}, {}
  for mark, name in (text == "!" and "" or text):gmatch("(!?)([^%s,!]+)") do
    local module = named(name)
    if is_hidden[module] ~= nil then fail("`%s` is named twice", name) end
    table.insert(order, module)
    is_hidden[module] = mark == "!"
  end
  for _, module in ipairs(dashboard.modules) do
    if is_hidden[module] == nil then order[#order + 1] = module end
    module.hidden = is_hidden[module] ~= false
  end
  dashboard.modules = order
  return true
end

---Returns the commands that would restore the dashboard's present settings.
---@return string
local function configuration()
  local lines = {}
  local function add(prefix, owner)
    for _, key in ipairs(keys(owner.style)) do
      lines[#lines + 1] = ("%s -style %s %s"):format(prefix, key, written(owner.style[key]))
    end
    if owner.output then lines[#lines + 1] = ("%s -output %s"):format(prefix, owner.output) end
    for _, text in ipairs(owner.watches or {}) do lines[#lines + 1] = ("%s watch %s"):format(prefix, text) end
  end
  add("dashboard", dashboard)
  for _, module in ipairs(dashboard.modules) do add("dashboard " .. module.name, module) end
  -- The layout must follow the watches, since `watch` unhides its module.
  lines[#lines + 1] = "dashboard -layout " .. table.concat(names(true), " ")
  return ("%s\ndashboard -enabled %s"):format(table.concat(lines, "\n"), written(dashboard.enabled or false))
end

---Writes the configuration to a file, in place of the `dashboard` commands there. The file's other lines are kept,
---since it may be the start-up file, with the user's own modules.
---@param file_path string
local function save_configuration(file_path)
  local old_text = ""
  local file = io.open(file_path)
  if file then
    old_text = file:read("a") or ""
    file:close()
  end
  old_text = old_text:gsub("^\239\187\191", "") -- This drops a byte-order mark.
  local kept = {}
  for line in old_text:gmatch("[^\n]*\n?") do
    if line ~= "" and not line:find("^%s*dashboard%s+[%w_-]") then kept[#kept + 1] = line:gsub("\n?$", "\n", 1) end
  end
  ks.write_file(file_path, table.concat(kept) .. configuration() .. "\n")
end

---The handlers of the command's options. Each returns true if it has changed what the dashboard shows.
---@type table<string, fun(text: string): boolean?>
local OPTIONS = {
  ["-layout"] = set_layout,
  ["-style"] = function(text) return set_style(dashboard.style, text) end,
  ["-output"] = function(text) return set_output(dashboard, text) end,
  ["-enabled"] = function(text)
    if text == "" then return say("The dashboard is %s.", written(dashboard.enabled or false)) end
    dashboard.enabled = switch(text)
    return true
  end,
  ["-configuration"] = function(text)
    if text == "" then return say("%s", configuration()) end
    save_configuration(path(text))
  end,
}

---The handlers of the words that may follow a module with watches. Each returns true if it has changed the module.
---@type table<string, fun(module: DashboardModule, text: string): boolean?>
local WATCHING = {
  watch = function(module, text)
    -- Once character constants and comparisons are removed, any `=` that is left is an assignment.
    local operators = text:gsub("'.-'", ""):gsub("[<>][<>]=", "="):gsub("[<>!=]=", "")
    if operators:find("=") or operators:find("%+%+") or operators:find("%-%-") then
      fail("`%s` assigns, and would do so at every stop: to compare, write `==`", text)
    end
    for _, known in ipairs(module.watches) do
      if known == text then return true end
    end
    table.insert(module.watches, common.required(text, ("dashboard %s watch EXPR"):format(module.name)))
    module.hidden = false
    return true
  end,
  unwatch = function(module, text)
    for index, known in ipairs(module.watches) do
      if known == text or known:sub(1, #text + 1) == text .. " " then
        table.remove(module.watches, index)
        return true
      end
    end
    fail("`%s` does not watch `%s`", module.name, text)
  end,
  clear = function(module)
    module.watches = {}
    return true
  end,
}

---Returns the words that may follow a module's name.
---@param module DashboardModule
---@return string[]
local function verbs(module)
  return { "-output", "-style", table.unpack(module.watches and keys(WATCHING) or {}) }
end

---Handles `dashboard MODULE ...`. The module's name alone shows or hides it.
---@param module DashboardModule
---@param text string
---@return boolean?
local function configure_module(module, text)
  local verb, rest = text:match("^(%S*)%s*(.*)$")
  if verb == "-style" then return set_style(module.style, rest) end
  if verb == "-output" then return set_output(module, rest) end
  if module.watches and WATCHING[verb] then return WATCHING[verb](module, rest) end
  if verb ~= "" then fail("after `dashboard %s` may come %s", module.name, table.concat(verbs(module), ", ")) end
  module.hidden = not module.hidden
  return true
end

---Returns the words that could complete the text after `dashboard`.
---@param text string
---@return string[]
local function complete(text)
  local first, second = text:match("^(%S+)%s+(%S*)")
  if not first then
    local words = names()
    for _, option in ipairs(keys(OPTIONS)) do table.insert(words, option) end
    return words
  end
  if first == "-layout" then return names() end
  if first == "-style" then return keys(dashboard.style) end
  local module = dashboard.find(first)
  if not module then return {} end
  local rest = text:match("^%S+%s+%S+%s+(.*)$")
  if not rest then return verbs(module) end
  if second == "-style" then return keys(module.style) end
  if second == "watch" then return common.complete_expression(rest) end
  return {}
end

ks.command("dashboard", {
  usage = "[MODULE]",
  help = "Turn the dashboard on, or show or hide one of its modules. It also takes `-layout [MODULES]`, "
    .. "`-enabled on|off`, `-output [FILE]`, `-style [NAME [VALUE]]` and `-configuration [FILE]`. After a module "
    .. "may come `-style` and `-output`, and after `memory` and `expressions` also `watch`, `unwatch` and `clear`.",
  run = function(text)
    local word, rest = text:match("^(%S*)%s*(.*)$")
    if word:find("^%-") and not OPTIONS[word] then
      fail("the dashboard has no option `%s`: they are %s", word, table.concat(keys(OPTIONS), ", "))
    end
    local is_changed = true
    if OPTIONS[word] then
      is_changed = OPTIONS[word](rest)
    elseif word ~= "" then
      is_changed = configure_module(named(word), rest)
    end
    if not is_changed then return end
    dashboard.is_stale = true
    -- Any change turns the dashboard on, unless the user has turned it off. A bare `dashboard` always does.
    dashboard.enabled = word == "" or dashboard.enabled ~= false
    local dbg = rawget(_G, "dbg")
    if word == "" and getmetatable(dbg) == "debugger" and not dbg:launched() then
      say("The dashboard is on, from the first stop.")
    end
  end,
  complete = complete,
})
