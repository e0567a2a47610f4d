-- The hunts behind `ks.hunt`. They are built into the binary, and use nothing but the script API.
-- This module returns the function that checks a hunt's options and runs it. The name `explain` is for `dbg:explain`.

local fail = require("kscript.console.common").fail

---@class Hunt
---@field options table<string, string> The types that each option may have. A final `?` makes the option optional.
---@field run fun(options: table): table

---@type table<string, Hunt>
local HUNTS = {
  bisect = require("kscript.hunts.bisect"),
  flaky = require("kscript.hunts.flaky"),
  regression = require("kscript.hunts.regression"),
  wrong_output = require("kscript.hunts.wrong_output"),
}

---Returns a value's Lua type or, for one of the API's objects, its class, such as `debugger`.
---@param value any
---@return string
local function type_of(value)
  if type(value) == "table" and type(getmetatable(value)) == "string" then return getmetatable(value) end
  return type(value)
end

---Returns a table's keys, sorted.
---@param map table<string, any>
---@return string[]
local function keys(map)
  local list = {}
  for key in pairs(map) do list[#list + 1] = key end
  table.sort(list)
  return list
end

---@param name string
---@param options table<string, any>
---@return table
return function(name, options)
  if name == "explain" then return require("kscript.hunts.explain")(options) end
  local known = name:gsub("[ -]", "_")
  local hunt = HUNTS[known] or fail("there is no hunt `%s`: the hunts are %s", name, table.concat(keys(HUNTS), ", "))
  for _, key in ipairs(keys(options)) do
    if not hunt.options[key] then
      fail("`%s` has no option `%s`: its options are %s", known, key, table.concat(keys(hunt.options), ", "))
    end
  end
  for _, key in ipairs(keys(hunt.options)) do
    local wanted, optional = hunt.options[key]:match("^(.-)(%??)$")
    local given = type_of(options[key])
    if given == "nil" and optional == "" then fail("`%s` needs `%s`, a %s", known, key, wanted) end
    if given ~= "nil" and not wanted:find(given, 1, true) then
      fail("`%s` of `%s` should be a %s, but is a %s", key, known, wanted, given)
    end
  end
  return hunt.run(options)
end
