-- Lets kscript see whether a script has read a result that failed.
-- The fields that reveal the failure stay out of the result's table until one of them is read.

---@class Tracking
---@field hidden table<string, any> The fields that are not yet in the result's table.
---@field failure userdata The pending failure, which reading a hidden field dismisses.

---@type table<table, Tracking>, table, fun(failure: userdata), fun(failure: userdata)
local trackings, metatable, dismiss, note_listing = ...

local error, next, pcall, rawset, select, ks_assert = error, next, pcall, rawset, select, ks.assert

---Dismisses a result's failure, and puts its hidden fields back.
---@param result table
local function reveal(result)
  local tracking = trackings[result]
  if not tracking then return end
  dismiss(tracking.failure)
  for key, value in next, tracking.hidden do rawset(result, key, value) end
  tracking.hidden = {}
end

function metatable.__index(result, key)
  local tracking = trackings[result]
  local value = tracking and tracking.hidden[key]
  if value ~= nil then reveal(result) end
  return value
end

function metatable.__newindex(result, key, value)
  rawset(result, key, value)
  if trackings[result] then trackings[result].hidden[key] = nil end
end

-- `pairs` goes through a copy, so that a later read of a field by its name is still seen.
function metatable.__pairs(result)
  local tracking, fields = trackings[result], {}
  if not tracking then return next, result end
  note_listing(tracking.failure)
  for key, value in next, tracking.hidden do fields[key] = value end
  for key, value in next, result do fields[key] = value end
  return next, fields
end

local globals = _G

---Works as Lua's own `assert`, except that a comparison or a hunt's result that is not `ok` counts as false.
function globals.assert(...)
  local value, message = ...
  if value then
    if not trackings[value] or value.ok ~= false then return ... end
    message = select(2, pcall(ks_assert, value, message))
  elseif select("#", ...) == 0 then
    message = "bad argument #1 to 'assert' (value expected)"
  elseif select("#", ...) == 1 then
    message = "assertion failed!"
  end
  error(message, 2)
end
