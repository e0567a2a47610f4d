-- Lets kscript see whether a script has read a result that failed.
-- The fields that tell of the failure stay out of the result's table until one of them is read.

---@class Watch
---@field hidden table<string, any> The fields that are not yet in the result's table.
---@field notice userdata

---@type fun(notice: userdata), fun(notice: userdata)
local settle, note_listing = ...

local error, next, pcall, rawset, select, ks_assert = error, next, pcall, rawset, select, ks.assert

---@type table<table, Watch>
local watches = setmetatable({}, { __mode = "k" })

---@param result table
local function reveal(result)
  local watch = watches[result]
  if not watch then return end
  settle(watch.notice)
  for key, value in next, watch.hidden do rawset(result, key, value) end
  watch.hidden = {}
end

local metatable = {}

function metatable.__index(result, key)
  local watch = watches[result]
  local value = watch and watch.hidden[key]
  if value ~= nil then reveal(result) end
  return value
end

function metatable.__newindex(result, key, value)
  rawset(result, key, value)
  if watches[result] then watches[result].hidden[key] = nil end
end

-- It goes through a copy, so that the result still tells when a field is read by its name.
function metatable.__pairs(result)
  local watch, fields = watches[result], {}
  if not watch then return next, result end
  note_listing(watch.notice)
  for key, value in next, watch.hidden do fields[key] = value end
  for key, value in next, result do fields[key] = value end
  return next, fields
end

local globals = _G

---As Lua's own, but a comparison or a hunt's result that is not `ok` counts as false.
function globals.assert(...)
  local value, message = ...
  if value then
    if not watches[value] or value.ok ~= false then return ... end
    message = select(2, pcall(ks_assert, value, message))
  elseif select("#", ...) == 0 then
    message = "bad argument #1 to 'assert' (value expected)"
  elseif select("#", ...) == 1 then
    message = "assertion failed!"
  end
  error(message, 2)
end

return watches, metatable
