-- Formats the Lua values that the console prints.

local printing = {}

local WIDTH, MAX_ITEMS, MAX_DEPTH = 80, 200, 8
---These fields of the API's tables hold addresses, so they are printed in hexadecimal.
local ADDRESSES = { pc = true, address = true }

---Orders a table's keys by type, and then by value.
---@param a any
---@param b any
---@return boolean
local function in_order(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" then return a < b end
  return tostring(a) < tostring(b)
end

---Returns whether a value is printed with `tostring`, and not field by field.
---@param value any
---@return boolean
local function has_own_text(value)
  local meta = getmetatable(value)
  return type(value) ~= "table" or type(meta) == "string" or (type(meta) == "table" and meta.__tostring ~= nil)
end

---Puts items in braces, on one line if they fit and otherwise on several.
---@param items string[]
---@param indent string
---@param fills boolean Whether several items may share a line.
---@return string
local function braced(items, indent, fills)
  local flat = table.concat(items, ", ")
  if #items == 0 then return "{}" end
  if #indent + #flat + 4 <= WIDTH and not flat:find("\n") then return "{ " .. flat .. " }" end
  local lines = {}
  for _, item in ipairs(items) do
    if fills and #lines > 0 and #lines[#lines] + #item + 2 <= WIDTH then
      lines[#lines] = lines[#lines] .. " " .. item .. ","
    else
      lines[#lines + 1] = indent .. "  " .. item .. ","
    end
  end
  return "{\n" .. table.concat(lines, "\n") .. "\n" .. indent .. "}"
end

---Formats any value as Lua source would write it.
---@param value any
---@param indent string
---@param open table<table, boolean> The tables that contain this value, so that a cycle is not followed.
---@return string
local function shown(value, indent, open)
  if type(value) == "string" then return (("%q"):format(value):gsub("\\\n", "\\n")) end
  if has_own_text(value) then return tostring(value) end
  if open[value] or #indent > 2 * MAX_DEPTH then return "{...}" end
  open[value] = true
  local keys, items, fills = {}, {}, true
  for key in pairs(value) do keys[#keys + 1] = key end
  table.sort(keys, in_order)
  for index, key in ipairs(keys) do
    if index > MAX_ITEMS then
      items[index] = ("... %d more"):format(#keys - MAX_ITEMS)
      break
    end
    local item = value[key]
    local is_address = ADDRESSES[key] and math.type(item) == "integer"
    local text = is_address and ("0x%x"):format(item) or shown(item, indent .. "  ", open)
    if key ~= index then
      local is_name = type(key) == "string" and key:find("^[%a_][%w_]*$")
      text = (is_name and key or "[" .. shown(key, indent, open) .. "]") .. " = " .. text
    end
    items[index] = text
    -- Only a list of plain values puts several items on a line.
    if key ~= index or type(item) == "table" then fills = false end
  end
  open[value] = nil
  return braced(items, indent, fills)
end

---Formats one result of an input. A string is shown without quotes, as `print` shows it.
---@param value any
---@return string
function printing.result(value)
  return type(value) == "string" and (value:gsub("\n$", "")) or shown(value, "", {})
end

return printing
