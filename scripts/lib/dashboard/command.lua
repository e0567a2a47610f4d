-- The `dashboard` command.

local common = require("kscript.console.common")
local dashboard = require("kscript.dashboard.init")
local say, fail = common.say, common.fail

local MAX_NUMBER = 10000

---@param map table<string, any>
---@return string[]
local function keys(map)
  local names = {}
  for name in pairs(map) do names[#names + 1] = name end
  table.sort(names)
  return names
end

---@param with_hidden boolean? Whether a hidden one gets a `!`.
---@return string[]
local function names(with_hidden)
  local all = {}
  for index, module in ipairs(dashboard.modules) do
    all[index] = (with_hidden and module.hidden and "!" or "") .. module.name
  end
  return all
end

---@param name string
---@return DashboardModule
local function named(name)
  return dashboard.find(name)
    or fail("the dashboard has no module `%s`: they are %s", name, table.concat(names(), ", "))
end

---@param text string
---@return boolean
local function switch(text)
  local value = ({ on = true, ["true"] = true, off = false, ["false"] = false })[text:lower()]
  if value == nil then fail("expected `on` or `off`, but got `%s`", text) end
  return value
end

---@param value integer|string|boolean
---@return string
local function written(value)
  return value == true and "on" or value == false and "off" or value == "" and '""' or tostring(value)
end

---@param text string
---@return string
local function unquoted(text) return text:match('^"(.*)"$') or text:match("^'(.*)'$") or text end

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

---@param text string
---@return string
local function path(text)
  return (unquoted(text):gsub("^~/", function() return (os.getenv("HOME") or "~") .. "/" end))
end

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

---Those that are not named are hidden, and come last.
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
    if is_hidden[named(name)] ~= nil then fail("`%s` is named twice", name) end
    order[#order + 1], is_hidden[named(name)] = named(name), mark == "!"
  end
  for _, module in ipairs(dashboard.modules) do
    if is_hidden[module] == nil then order[#order + 1] = module end
    module.hidden = is_hidden[module] ~= false
  end
  dashboard.modules = order
  return true
end

---The commands that make the dashboard what it is.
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
  -- This comes late, since a watch shows its module.
  lines[#lines + 1] = "dashboard -layout " .. table.concat(names(true), " ")
  return ("%s\ndashboard -enabled %s"):format(table.concat(lines, "\n"), written(dashboard.enabled or false))
end

---Each says whether it has changed what is shown.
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
    local file, kept = io.open(path(text)), {}
    -- It may be the start-up file, with the user's own modules.
    for line in (file and file:read("a") or ""):gsub("^\239\187\191", ""):gmatch("[^\n]*\n?") do
      if line ~= "" and not line:find("^%s*dashboard%s+[%w_-]") then kept[#kept + 1] = line:gsub("\n?$", "\n", 1) end
    end
    if file then file:close() end
    ks.write_file(path(text), table.concat(kept) .. configuration() .. "\n")
  end,
}

---@type table<string, fun(module: DashboardModule, text: string): boolean?>
local WATCHING = {
  watch = function(module, text)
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
        return table.remove(module.watches, index) ~= nil
      end
    end
    fail("`%s` does not watch `%s`", module.name, text)
  end,
  clear = function(module)
    module.watches = {}
    return true
  end,
}

---@param module DashboardModule
---@return string[]
local function verbs(module)
  return { "-output", "-style", table.unpack(module.watches and keys(WATCHING) or {}) }
end

---@param module DashboardModule
---@param text string
---@return boolean?
local function tell(module, text)
  local verb, rest = text:match("^(%S*)%s*(.*)$")
  if verb == "-style" then return set_style(module.style, rest) end
  if verb == "-output" then return set_output(module, rest) end
  if module.watches and WATCHING[verb] then return WATCHING[verb](module, rest) end
  if verb ~= "" then fail("after `dashboard %s` may come %s", module.name, table.concat(verbs(module), ", ")) end
  module.hidden = not module.hidden
  return true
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
    local is_changed
    if OPTIONS[word] then is_changed = OPTIONS[word](rest) else is_changed = word == "" or tell(named(word), rest) end
    if not is_changed then return end
    dashboard.is_stale, dashboard.enabled = true, word == "" or dashboard.enabled ~= false
    local dbg = rawget(_G, "dbg")
    if word == "" and getmetatable(dbg) == "debugger" and not dbg:launched() then
      say("The dashboard is on, from the first stop.")
    end
  end,
  complete = function(text)
    local first, second = text:match("^(%S+)%s+(%S*)")
    local module = first and dashboard.find(first)
    if not first then return table.move(keys(OPTIONS), 1, #keys(OPTIONS), #dashboard.modules + 1, names()) end
    if not module then return first == "-layout" and names() or first == "-style" and keys(dashboard.style) or {} end
    local rest = text:match("^%S+%s+%S+%s+(.*)$")
    if not rest then return verbs(module) end
    return second == "-style" and keys(module.style) or second == "watch" and common.complete_expression(rest) or {}
  end,
})
